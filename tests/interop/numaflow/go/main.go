// Functions on Numaflow's Go SDK. The first argument chooses one.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	numaflow "github.com/numaproj/numaflow-go/pkg"
	"github.com/numaproj/numaflow-go/pkg/batchmapper"
	"github.com/numaproj/numaflow-go/pkg/mapper"
	"github.com/numaproj/numaflow-go/pkg/mapstreamer"
	"github.com/numaproj/numaflow-go/pkg/reducer"
	"github.com/numaproj/numaflow-go/pkg/sinker"
	"github.com/numaproj/numaflow-go/pkg/sourcer"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// mark adds the field "by" to a JSON object: MARK, or else the user's id.
func mark(value []byte) []byte {
	by := os.Getenv("MARK")
	if by == "" {
		by = strconv.Itoa(os.Getuid())
	}
	return fmt.Appendf(nil, `%s,"by":%q}`, value[:len(value)-1], by)
}

func unary(_ context.Context, _ []string, datum mapper.Datum) mapper.Messages {
	if bytes.Contains(datum.Value(), []byte("poison")) {
		panic("poisoned")
	}
	if bytes.Contains(datum.Value(), []byte("stuck")) {
		time.Sleep(time.Hour)
	}
	return mapper.MessagesBuilder().Append(mapper.NewMessage(mark(datum.Value())))
}

func batch(_ context.Context, data <-chan batchmapper.Datum) batchmapper.BatchResponses {
	responses := batchmapper.BatchResponsesBuilder()
	for datum := range data {
		message := batchmapper.NewMessage(mark(datum.Value()))
		responses = responses.Append(batchmapper.NewBatchResponse(datum.Id()).Append(message))
	}
	return responses
}

func stream(_ context.Context, _ []string, datum mapstreamer.Datum, out chan<- mapstreamer.Message) {
	defer close(out)
	out <- mapstreamer.NewMessage(mark(datum.Value()))
}

func count(_ context.Context, _ []string, data <-chan reducer.Datum, _ reducer.Metadata) reducer.Messages {
	total := 0
	for datum := range data {
		if bytes.Contains(datum.Value(), []byte("poison")) {
			log.Fatal("poisoned")
		}
		total++
	}
	for _, err := os.Stat("hold"); err == nil; _, err = os.Stat("hold") {
		log.Print("holding")
		time.Sleep(50 * time.Millisecond)
	}
	return reducer.MessagesBuilder().Append(reducer.NewMessage(fmt.Appendf(nil, `{"count":%d}`, total)))
}

// counter gives numbers up to the size of the file "wanted". The size of "acked" is its position.
type counter struct{ sourcer.Sourcer }

func sizeOf(name string) int64 {
	return must(os.Stat(name)).Size()
}

func (counter) Read(_ context.Context, request sourcer.ReadRequest, out chan<- sourcer.Message) {
	first := sizeOf("acked")
	for n := first; n < min(sizeOf("wanted"), first+int64(request.Count())); n++ {
		offset := sourcer.NewOffset(strconv.AppendInt(nil, n, 10), 0)
		out <- sourcer.NewMessage(fmt.Appendf(nil, `{"n":%d}`, n), offset, time.Now())
	}
}

func (counter) Ack(_ context.Context, request sourcer.AckRequest) {
	time.Sleep(20 * time.Millisecond) // so that kills fall between storing and acknowledging
	offsets := request.Offsets()
	last := must(strconv.ParseInt(string(offsets[len(offsets)-1].Value()), 10, 64))
	must(0, os.Truncate("acked", last+1))
}

// store writes each record to a file in "stored" that is named after its id.
func store(_ context.Context, data <-chan sinker.Datum) sinker.Responses {
	responses := sinker.ResponsesBuilder()
	for datum := range data {
		must(0, os.WriteFile("draft", datum.Value(), 0o644))
		must(0, os.Rename("draft", filepath.Join("stored", datum.ID())))
		responses = responses.Append(sinker.ResponseOK(datum.ID()))
	}
	return responses
}

func main() {
	log.SetFlags(0)
	servers := map[string]numaflow.Server{
		"unary":  mapper.NewServer(mapper.MapperFunc(unary)),
		"batch":  batchmapper.NewServer(batchmapper.BatchMapperFunc(batch)),
		"stream": mapstreamer.NewServer(mapstreamer.MapStreamerFunc(stream)),
		"reduce": reducer.NewServer(reducer.SimpleCreatorWithReduceFn(count)),
		"source": sourcer.NewServer(counter{}),
		"sink":   sinker.NewServer(sinker.SinkerFunc(store)),
		"here": mapper.NewServer(mapper.MapperFunc(unary), mapper.WithSockAddr("map.sock"),
			mapper.WithServerInfoFilePath("mapper-server-info")),
	}
	must(0, servers[os.Args[1]].Start(context.Background()))
}
