# For ./run, which sets `root` and runs this in build/fuzz. Only the parsers are built again, with
# instrumentation; the rest comes from the ordinary build.
CC = clang
CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -D__SANITIZE_ADDRESS__ -MMD -MP \
	$(addprefix -I$(root)/,sdk core plugins .) $(shell pkg-config --cflags lua5.4)
CFLAGS = -std=c11 -O1 -gline-tables-only -fPIC -fno-sanitize-recover=all \
	-fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow
LDLIBS = ../core/.libs/libcore.a $(shell pkg-config --libs libconfig libuv lua5.4) -lm
VPATH = $(root)

objects = $(patsubst $(root)/%.c,%.o,$(wildcard $(addprefix $(root)/,$(addsuffix .c,$1))))
PARSERS = $(call objects,core/base/* core/config/* core/record/json_* core/record/pack \
	core/record/shape core/record/value core/state/* core/store/* lua/saved tests/fuzz/fuzz)
PROGRAMS = checkpoint format grpc pipeline times
PLUGINS = $(addprefix plugins/.libs/,csv.so json.so window.so)
AS_BUILT = $(addprefix plugins/.libs/,count.so file.so geo_change.so hybrid.so)

all: $(PROGRAMS) $(PLUGINS) $(AS_BUILT)

grpc: $(call objects,plugins/process/numaflow/frames)
$(PROGRAMS): %: tests/fuzz/%.o $(PARSERS) ../core/.libs/libcore.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(LDLIBS)

plugins/.libs/csv.so: $(call objects,plugins/formats/bytes plugins/formats/csv/*)
plugins/.libs/json.so: $(call objects,plugins/formats/bytes plugins/formats/json/*)
plugins/.libs/window.so: $(call objects,plugins/transforms/window/*)
$(PLUGINS): | plugins/.libs
	$(CC) $(CFLAGS) -shared -o $@ $^ -lm
$(AS_BUILT): | plugins/.libs
	ln -s ../../../$@ $@
plugins/.libs:
	mkdir -p $@

%.o: %.c
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

-include $(shell find . -name '*.d')
