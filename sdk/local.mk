include_HEADERS = sdk/weir.h
pkginclude_HEADERS = sdk/weir/api.h sdk/weir/option.h sdk/weir/plugin.h sdk/weir/record.h \
	sdk/weir/stage.h sdk/weir/state.h sdk/weir/stream.h sdk/weir/value.h sdk/weir/geo.h \
	sdk/weir/call.h sdk/weir/http.h sdk/weir/table.h
