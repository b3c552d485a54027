"""What the tests of the formats share: ways to feed bytes, and random text."""
import os
import random
import subprocess

from harness import PATIENCE, eventually, pipeline

# Hands a file over in pieces of 1 to `most` bytes. Unlike a pipe, it never joins two of them.
DRIP = r"""
#include <stdio.h>
#include <stdlib.h>
#include <weir.h>
struct drip { const char *path; int64_t most; FILE *file; uint32_t partition; unsigned seed; };
static const weir_option options[] = {
    WEIR_OPTION(struct drip, path, PATH, .help = "The file"),
    WEIR_OPTION(struct drip, most, INT, .help = "The longest piece"),
    {0},
};
static weir_status start(void *self, weir_host *host) {
    struct drip *drip = self;
    drip->file = fopen(drip->path, "rb");
    drip->partition = weir_partition_open(host, drip->path);
    return WEIR_OK;
}
static weir_status give(void *self, weir_host *host) {
    struct drip *drip = self;
    int next = getc(drip->file);
    if (next == EOF) {
        weir_partition_close(host, drip->partition);
        return WEIR_DONE;
    }
    ungetc(next, drip->file);
    size_t room, size = 1 + (size_t)rand_r(&drip->seed) % (size_t)drip->most;
    char *buffer = weir_partition_buffer(host, drip->partition, &room);
    weir_partition_filled(host, drip->partition, fread(buffer, 1, size < room ? size : room, drip->file));
    return WEIR_OK;
}
static void stop(void *self, weir_host *host) {
    struct drip *drip = self;
    if (drip->file)
        fclose(drip->file);
}
static const weir_plugin plugin = {
    WEIR_DESCRIPTOR, .kind = WEIR_SOURCE, .traits = WEIR_FORMATTED, .name = "drip", .summary = "Reads in pieces",
    .options = options, .self_size = sizeof(struct drip), .open = start, .read = give, .close = stop,
};
WEIR_EXPORT(&plugin)
"""

ALPHABET = 'abcXYZ019 ,;|\t"\\/{}[]:\n\r\'-+=.éß東🚌\x01'


def random_text(rng, longest=12):
    return "".join(rng.choices(ALPHABET, k=rng.randint(0, longest)))


def line_of(rejection):
    return int(rejection["where"].rsplit(":", 1)[1])


def reading(weir, format, source="", most=None):
    """A pipeline that reads the file "input" whole, or in pieces of at most `most` bytes."""
    conf = pipeline(input="input", source=f'format = "{format}"; {source}')
    if most:
        if not (weir.folder / "plugins/drip.so").exists():
            weir.compile("drip", DRIP)
        conf = conf.replace('use = "file";', f'use = "drip"; most = {most};', 1)
    return conf


def read(weir, format, content, source="", most=None):
    """Gives the output and what was set aside."""
    weir.write("input", content)
    weir.write("pipeline.conf", reading(weir, format, source, most))
    done = subprocess.run([weir.program, "run", "pipeline.conf"], cwd=weir.folder, timeout=PATIENCE,
                          capture_output=True, text=True, errors="replace")
    rejected = weir.rejected()
    assert done.returncode == (3 if rejected else 0), done.stderr
    return weir.text(), [(line_of(entry), entry["raw"], entry["error"]) for entry in rejected]


def read_every_way(weir, format, content, source=""):
    """The same, having checked that the result does not depend on where the stream is cut."""
    whole = read(weir, format, content, source)
    for most in (1, 23) if len(content) < 5000 else (300,):
        assert read(weir, format, content, source, most) == whole
    return whole


def read_from_pipe(weir, format, content, seed):
    process = weir.start(pipeline(input="-", source=f'format = "{format}";'), stdin=subprocess.PIPE)
    rng, data, at = random.Random(seed), content.encode(), 0
    while at < len(data):
        at += os.write(process.stdin.fileno(), data[at:at + rng.choice([1, 2, 7, 61, 997])])
    process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, weir.text("stderr")
    return weir.records()


def check_live(weir, format, steps, source=""):
    """Writes each step's text to an open pipe, and waits for the output that it should complete."""
    with open(weir.folder / "live", "wb") as live:
        process = weir.start(pipeline(input="-", source=f'format = "{format}"; {source}', output="-"),
                             stdin=subprocess.PIPE, stdout=live)
    expected = []
    for text, records in steps:
        os.write(process.stdin.fileno(), text.encode())
        expected += records
        eventually(lambda: len(weir.records("live")) >= len(expected), f"the records of {text!r}")
        assert weir.records("live") == expected
