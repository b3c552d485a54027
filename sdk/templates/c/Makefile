# Where weir.pc was when this folder was made.
export PKG_CONFIG_PATH := $(PKG_CONFIG_PATH):@PKGCONFIG@

CFLAGS ?= -O2 -g -Wall

@NAME@.so: @NAME@.c
	$(CC) $(CFLAGS) -shared $$(pkg-config --cflags weir) -o $@ $< $(LDFLAGS) $(LDLIBS)

clean:
	rm -f @NAME@.so

.PHONY: clean
