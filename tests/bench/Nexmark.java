import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.time.Instant;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.ReduceFunction;
import org.apache.flink.api.common.state.*;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.java.tuple.*;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.SimpleStreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.fs.Path;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.*;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.functions.windowing.AllWindowFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.*;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

import static org.apache.flink.api.common.typeinfo.Types.*;

/**
 * The queries of nexmark.py on Flink. Arguments: QUERY PARALLELISM INPUT TINY_INPUT OUTPUT.
 * Prints the wall and CPU seconds that the input takes beyond the tiny one, once Flink's classes are loaded.
 *
 * <p>For Flink's sake, JSON is parsed from bytes on the source's own thread, objects are reused, records are cut down
 * to tuples before a shuffle, windows aggregate incrementally, and the sliding window adds up tumbling panes.
 */
public class Nexmark {
  static final ObjectMapper JSON = new ObjectMapper();
  static final DateTimeFormatter ISO = new DateTimeFormatterBuilder().appendInstant(3).toFormatter();
  static final Duration TEN = Duration.ofSeconds(10), TWO = Duration.ofSeconds(2);
  static final TypeInformation<Tuple2<Long, Long>> PAIR = TUPLE(LONG, LONG);
  static final TypeInformation<Tuple3<Long, String, Long>> USER = TUPLE(LONG, STRING, LONG);
  static final ReduceFunction<Tuple2<Long, Long>> SUM = (a, b) -> Tuple2.of(a.f0, a.f1 + b.f1);
  static final ReduceFunction<Tuple2<Long, Long>> TOP =
      (a, b) -> a.f1 > b.f1 || a.f1.equals(b.f1) && a.f0 < b.f0 ? a : b;

  public static class Bid {
    public long auction, bidder, price, time;
    public String extra;
  }

  public static class Person {
    public long id, time;
    public String name, city, state, extra;
  }

  public static class Auction {
    public long id, seller, category, reserve, time;
    public String extra;
  }

  static StreamExecutionEnvironment env;
  static String input;

  public static void main(String[] args) throws Exception {
    int parallelism = Integer.parseInt(args[1]);
    run(args[0], parallelism, args[3], args[3] + "/out");
    double[] start = run(args[0], parallelism, args[3], args[3] + "/out");
    double[] whole = run(args[0], parallelism, args[2], args[4]);
    System.err.println("\nseconds: " + (whole[0] - start[0]) + " " + (whole[1] - start[1]));
  }

  static double[] run(String query, int parallelism, String from, String to) throws Exception {
    env = StreamExecutionEnvironment.getExecutionEnvironment(
        new Configuration().set(PipelineOptions.GENERIC_TYPES, false)); // refuse the slow serializer
    env.getConfig().enableObjectReuse();
    env.enableCheckpointing(1000);
    env.setParallelism(parallelism);
    input = from;
    write(query(query), new Path(to));
    long wall = System.nanoTime(), cpu = cpuNanos();
    env.execute();
    return new double[] {(System.nanoTime() - wall) / 1e9, (cpuNanos() - cpu) / 1e9};
  }

  static long cpuNanos() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
  }

  static DataStream<?> query(String name) {
    return switch (name) {
      case "q0" -> bids();
      case "q1" -> bids().map(bid -> {
        bid.price = bid.price * 908 / 1000;
        return bid;
      });
      case "q2" -> bids().filter(bid -> bid.auction % 123 == 0).setParallelism(1)
          .map(bid -> "{\"auction\":" + bid.auction + ",\"price\":" + bid.price + "}");
      case "q3" -> people().filter(p -> p.state.equals("OR") || p.state.equals("ID") || p.state.equals("CA"))
          .setParallelism(1).keyBy(p -> p.id)
          .connect(auctions().filter(a -> a.category == 10).setParallelism(1).keyBy(a -> a.seller))
          .process(new Suggest());
      case "q5" -> top(TWO, bids().map(bid -> Tuple2.of(bid.auction, 1L), PAIR).setParallelism(1)
          .keyBy(pair -> pair.f0).window(TumblingEventTimeWindows.of(TWO)).reduce(SUM)
          .keyBy(pair -> pair.f0).window(SlidingEventTimeWindows.of(TEN, TWO)).reduce(SUM));
      case "q7" -> top(TEN, bids().map(bid -> Tuple2.of(bid.auction, bid.price), PAIR).setParallelism(1));
      case "q8" -> people().map(p -> Tuple3.of(p.id, p.name, 0L), USER).setParallelism(1)
          .union(auctions().map(a -> Tuple3.of(a.seller, "", 1L), USER).setParallelism(1))
          .keyBy(user -> user.f0).window(TumblingEventTimeWindows.of(TEN))
          .reduce((a, b) -> Tuple3.of(a.f0, a.f1.isEmpty() ? b.f1 : a.f1, a.f2 + b.f2), new NewUser());
      case "q11" -> bids().map(bid -> Tuple2.of(bid.bidder, 1L), PAIR).setParallelism(1)
          .keyBy(pair -> pair.f0).window(EventTimeSessionWindows.withGap(TEN)).reduce(SUM, new Session());
      default -> throw new IllegalArgumentException(name);
    };
  }

  static DataStream<Bid> bids() {
    return read("bids", Bid.class, WatermarkStrategy.<Bid>forMonotonousTimestamps()
        .withTimestampAssigner((bid, none) -> bid.time));
  }

  static DataStream<Person> people() {
    return read("people", Person.class, WatermarkStrategy.<Person>forMonotonousTimestamps()
        .withTimestampAssigner((person, none) -> person.time));
  }

  static DataStream<Auction> auctions() {
    return read("auctions", Auction.class, WatermarkStrategy.<Auction>forMonotonousTimestamps()
        .withTimestampAssigner((auction, none) -> auction.time));
  }

  static <T> DataStream<T> read(String name, Class<T> type, WatermarkStrategy<T> watermarks) {
    var source = FileSource.forRecordStreamFormat(new JsonLines<>(type), new Path(input, name + ".jsonl")).build();
    return env.fromSource(source, watermarks, name).setParallelism(1);
  }

  /** Text is a finished line. */
  static <T> void write(DataStream<T> results, Path folder) {
    results.sinkTo(FileSink.<T>forRowFormat(folder, (T result, OutputStream out) -> {
      out.write(result instanceof String line ? line.getBytes() : JSON.writeValueAsBytes(result));
      out.write('\n');
    }).withBucketAssigner(new BasePathBucketAssigner<>()).build());
  }

  static DataStream<String> top(Duration size, DataStream<Tuple2<Long, Long>> pairs) {
    return pairs.windowAll(TumblingEventTimeWindows.of(size)).reduce(TOP, new Winner());
  }

  static String bounds(TimeWindow window) {
    return "\"window_start\":\"" + ISO.format(Instant.ofEpochMilli(window.getStart()))
        + "\",\"window_end\":\"" + ISO.format(Instant.ofEpochMilli(window.getEnd())) + "\"";
  }

  static class JsonLines<T> extends SimpleStreamFormat<T> {
    final Class<T> type;

    JsonLines(Class<T> type) { this.type = type; }

    public TypeInformation<T> getProducedType() { return TypeInformation.of(type); }

    public Reader<T> createReader(Configuration config, FSDataInputStream stream) throws IOException {
      MappingIterator<T> records = JSON.readerFor(type).readValues(stream);
      return new Reader<>() {
        public T read() throws IOException { return records.hasNextValue() ? records.nextValue() : null; }
        public void close() throws IOException { stream.close(); }
      };
    }
  }

  static class Suggest extends KeyedCoProcessFunction<Long, Person, Auction, String> {
    ValueState<String> seller;
    ListState<Long> early;

    public void open(OpenContext context) {
      seller = getRuntimeContext().getState(new ValueStateDescriptor<>("seller", STRING));
      early = getRuntimeContext().getListState(new ListStateDescriptor<>("early", LONG));
    }

    public void processElement1(Person p, Context context, Collector<String> out) throws Exception {
      seller.update("{\"seller\":" + p.id + ",\"name\":\"" + p.name + "\",\"city\":\"" + p.city
          + "\",\"state\":\"" + p.state + "\",\"auction\":");
      for (long auction : early.get())
        out.collect(seller.value() + auction + "}");
      early.clear();
    }

    public void processElement2(Auction auction, Context context, Collector<String> out) throws Exception {
      if (seller.value() == null)
        early.add(auction.id);
      else
        out.collect(seller.value() + auction.id + "}");
    }
  }

  static class Winner implements AllWindowFunction<Tuple2<Long, Long>, String, TimeWindow> {
    public void apply(TimeWindow window, Iterable<Tuple2<Long, Long>> one, Collector<String> out) {
      for (var best : one)
        out.collect("{" + bounds(window) + ",\"auction\":" + best.f0 + ",\"most\":" + best.f1 + "}");
    }
  }

  static class NewUser implements WindowFunction<Tuple3<Long, String, Long>, String, Long, TimeWindow> {
    public void apply(Long id, TimeWindow window, Iterable<Tuple3<Long, String, Long>> one, Collector<String> out) {
      for (var user : one)
        if (!user.f1.isEmpty() && user.f2 > 0)
          out.collect("{\"id\":" + id + "," + bounds(window) + ",\"name\":\"" + user.f1 + "\",\"n\":" + user.f2 + "}");
    }
  }

  static class Session implements WindowFunction<Tuple2<Long, Long>, String, Long, TimeWindow> {
    public void apply(Long bidder, TimeWindow window, Iterable<Tuple2<Long, Long>> one, Collector<String> out) {
      for (var count : one)
        out.collect("{\"bidder\":" + bidder + "," + bounds(window) + ",\"bids\":" + count.f1 + "}");
    }
  }
}
