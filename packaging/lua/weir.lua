---@meta
-- Types of weir's Lua interface, for editors that use the Lua language server. It is never run.
-- luacheck: globals weir, ignore 241

---Text such as "10s", or milliseconds.
---@alias weir.Duration string|number

---Milliseconds since 1970, or ISO 8601 text.
---@alias weir.Time number|string

---Ordered, named fields. Null reads as nil, and assigning nil removes a field. A plain table can stand for one.
---@alias weir.Record table<string, any>

---A side input. Its rows are found by key, or by a list for a key of several fields.
---@alias weir.Table table<any, weir.Record?>

---@class weir.Context
---@field options table<string, any> The script's options.
---@field key string|string[]|nil The key as text, or a list for a key of several fields.
---@field time integer The record's event time, or the timer's time, in milliseconds since 1970.
---@field state table Per key, or per stage with no `key`. Only this survives a restart.
---@field tables table<string, weir.Table> The pipeline's side inputs.
local ctx = {}

---Sends a further record. A source may give several, and no checkpoint falls between them.
---@param record weir.Record
---@param ... string|weir.Record A transform's port, where "errors" sets the record aside; or a source's other records.
function ctx:emit(record, ...) end

---Has `on_timer` called when the watermark reaches `time`. `math.huge` is the end of the input.
---@param time weir.Time
function ctx:timer(time) end

---Has `on_timer` called after so long on the wall clock.
---@param duration weir.Duration
function ctx:after(duration) end

---@class weir.Option
---@field name? string
---@field type? "bool"|"int"|"float"|"text"|"duration"|"size"|"choice"|"path"|"pattern"|"field"|"expression"|"value"
---@field help? string
---@field default? any
---@field choices? string[]|string
---@field min? number|string
---@field max? number|string
---@field required? boolean
---@field list? boolean It takes several values.
---@field group? boolean It takes named values.
---@field secret? boolean It is never printed.
---@field defines_state? boolean State that was saved under another value is refused.

---A script that is a function. It returns a record, or nothing to drop it.
---@alias weir.Process fun(record: weir.Record, ctx: weir.Context): weir.Record?

---A script that is a table. Its functions decide its kind.
---@class weir.Plugin
---@field summary? string A line for `weir plugins`.
---@field options? weir.Option[]|table<string, weir.Option>
---@field ports? string[] A transform's ports.
---@field endless? boolean A source that never ends.
---@field ordered? boolean A reducer that needs its records in event-time order.
---@field open? fun(ctx: weir.Context)
---@field close? fun(ctx: weir.Context)
---@field run? fun(ctx: weir.Context) Source: updates `ctx.state`, then emits. Recovery calls it anew.
---@field process? weir.Process Transform.
---@field on_timer? fun(time: integer, ctx: weir.Context): weir.Record|"fire"|nil Transform or trigger.
---@field on_record? fun(record: weir.Record, ctx: weir.Context): "fire"|"cut"|nil Trigger.
---@field write? fun(record: weir.Record, ctx: weir.Context) Sink.
---@field prepare? fun(ctx: weir.Context, last: boolean): any Sink: makes its output durable, and returns a token.
---@field commit? fun(token: any, ctx: weir.Context) Sink: makes that output visible. It must be idempotent.
---@field abort? fun(ctx: weir.Context) Sink: discards what an earlier run wrote after its last checkpoint.
---@field add? fun(state: table, record: weir.Record, ctx: weir.Context) Reducer: counts a record in.
---@field merge? fun(into: table, from: table, ctx: weir.Context) Reducer: adds a later part to an earlier one.
---@field result? fun(state: table, ctx: weir.Context): weir.Record? Reducer.
---@field decode? fun(line: string, ctx: weir.Context): weir.Record? Format.
---@field encode? fun(record: weir.Record, ctx: weir.Context): string Format.

---@class weirlib
weir = {}

---Writes null, where nil would remove the field.
---@type any
weir.null = {}

---Copies fields into `target`, and returns it.
---@param target weir.Record? Nil for a new record.
---@param source weir.Record
---@param ignore? string|string[]
---@return weir.Record
function weir.copy_fields(target, source, ignore) end

---Copies fields into `target`, some under other names, and returns it.
---@param target weir.Record? Nil for a new record.
---@param source weir.Record
---@param map table<string, string> As in `{ target = "source" }`.
---@param ignore? string|string[]
---@return weir.Record
function weir.map_fields(target, source, map, ignore) end

---A new record, which keeps fields in the order in which they are added.
---@param fields? weir.Record
---@return weir.Record
function weir.record(fields) end

---A table that is an array even when it is empty.
---@param items? any[]
---@return any[]
function weir.array(items) end

---The names of a record's fields in order, with the null ones.
---@param record weir.Record
---@return string[]
function weir.fields(record) end

---Waits, while other records go on.
---@param duration weir.Duration
function weir.sleep(duration) end

---Fails the stage, so that the pipeline restarts from its last checkpoint. `pcall` cannot catch it.
---@param message? string
function weir.fail(message) end

---@class weir.jsonlib
weir.json = {}

---@param value any
---@return string
function weir.json.encode(value) end

---Objects and arrays keep their order and digits.
---@param text string
---@return any
function weir.json.decode(text) end

---@class weir.geolib
weir.geo = {}

---Metres along a great circle.
---@param lat1 number
---@param lon1 number
---@param lat2 number
---@param lon2 number
---@return number
function weir.geo.distance(lat1, lon1, lat2, lon2) end

---@param lat number
---@param lon number
---@param length integer From 1 to 12.
---@return string
function weir.geo.geohash(lat, lon, length) end

---The Web Mercator tile.
---@param lat number
---@param lon number
---@param zoom integer From 0 to 30.
---@return integer x
---@return integer y
function weir.geo.tile(lat, lon, zoom) end

---The nearest row within `meters`, if there is one.
---@param rows weir.Table One of `ctx.tables`.
---@param lat number
---@param lon number
---@param meters number
---@return weir.Record? row
---@return number? distance
function weir.geo.nearest(rows, lat, lon, meters) end

---@class weir.timelib
weir.time = {}

---Milliseconds since 1970, read as a source reads times.
---@param value string|number
---@param format? string For strptime.
---@param zone? string Such as "Europe/Berlin".
---@return integer
function weir.time.parse(value, format, zone) end

---Text such as "2024-05-01T08:00:00.000Z".
---@param time weir.Time
---@return string
function weir.time.format(time) end

---Milliseconds.
---@param duration weir.Duration
---@return integer
function weir.time.duration(duration) end

---The wall clock, in milliseconds since 1970.
---@return integer
function weir.time.now() end

---Writes a line on standard error, under the stage's name.
---@class weir.Log
---@overload fun(...: any)
weir.log = {}

---@param ... any
function weir.log.info(...) end

---@param ... any
function weir.log.warn(...) end

---@class weir.Request
---@field url? string
---@field method? string
---@field query? table<string, any> Its values are escaped.
---@field headers? table<string, any>
---@field body? string|table A table or record is sent as JSON.
---@field timeout? weir.Duration Shorter than the stage's.

---@class weir.Reply
---@field status integer
---@field headers table<string, string> Names match in any case.
---@field body string

---A request waits while other records go on. It gives a reply of any status, and raises an error if none comes.
---@class weir.httplib
weir.http = {}

---@param url string
---@param settings? weir.Request
---@return weir.Reply
function weir.http.get(url, settings) end

---@param url string
---@param body string|table A table or record is sent as JSON.
---@param settings? weir.Request
---@return weir.Reply
function weir.http.post(url, body, settings) end

---@param settings weir.Request
---@return weir.Reply
function weir.http.request(settings) end

---Text for use inside a URL.
---@param text string
---@return string
function weir.http.escape(text) end
