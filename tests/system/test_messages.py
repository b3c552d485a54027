"""What the host does for connectors: messages in any format, and fields that are not written."""
from harness import pipeline

SOURCE = r"""
#include <weir.h>

struct letters {
    weir_list bodies;
};

static weir_status give(void *self, weir_host *host) {
    const struct letters *letters = self;
    uint32_t partition = weir_partition_open(host, "topic[3]");
    weir_record *extra = weir_record_new(host, weir_shape_of(host, &(weir_text){"from", 4}, 1));
    extra->values[0] = weir_string(weir_str("topic"));
    for (size_t i = 0; i < letters->bodies.count; i++)
        weir_message(host, partition, 70 + i, weir_str(letters->bodies.items[i].text), extra);
    return WEIR_DONE;
}

static const weir_option options[] = {WEIR_OPTION(struct letters, bodies, TEXT, .flags = WEIR_LIST), {0}};
static const weir_plugin plugin = {WEIR_DESCRIPTOR, .kind = WEIR_SOURCE, .traits = WEIR_FORMATTED, .name = "letters",
                                   .options = options, .self_size = sizeof(struct letters), .read = give};
WEIR_EXPORT(&plugin)
"""


def run_letters(weir, options, exit):
    weir.compile("letters.source", SOURCE)
    weir.run(f'sources = {{ input = {{ use = "letters"; {options} }}; }};\n'
             'sinks = { out = { use = "file"; path = "out.jsonl"; }; };', exit=exit)
    return weir.records(), [(error["where"], error["raw"]) for error in weir.rejected()]


def test_each_message_is_a_whole_input(weir):
    records, errors = run_letters(weir, r'''bodies = ["{\"n\":1", "{\"n\":2,\"from\":0}", "[{\"n\":3},{\"n\":4}]", "",
                                                      "{\"n\":5}\nfive\n{\"n\":6}"];''', exit=3)
    assert records == [{"n": n, "from": "topic"} for n in range(2, 7)]
    assert errors == [("topic[3]:70", '{"n":1'), ("topic[3]:73", ""), ("topic[3]:74", "five")]


def test_what_would_fail_a_file_costs_one_message(weir):
    records, errors = run_letters(weir, r'format = "csv"; bodies = ["\xff\xfea", "a,b\n1,2", "b;a\n3;4\n", "a,b", '
                                        r'"a,b\n\n"];', exit=3)
    assert records == [{"a": 1, "b": 2, "from": "topic"}, {"b": 3, "a": 4, "from": "topic"}]
    assert [where for where, _ in errors] == ["topic[3]:70", "topic[3]:73", "topic[3]:74"]


def test_an_omitted_field_is_not_written_and_still_says_where(weir):
    weir.write("in.jsonl", [{"bus": "a", "n": 1, "gps": {"lat": 2, "raw": 3}}, {"bus": "b", "n": 4, "gps": 5}])
    weir.run(pipeline(output="{bus}.csv", sink='omit = ["bus", "gps.raw"];'))
    assert (weir.text("a.csv"), weir.text("b.csv")) == ('n,gps\n1,"{""lat"":2}"\n', "n,gps\n4,5\n")
