"""The standard values and modules."""

def kind(fn, *args):
    return catch(fn, *args)[1].kind

assert.eq([duration(d) for d in ("1d12h", "1.5d", 129600, "129600", 36 * time.hour)], [36 * time.hour] * 5)
assert.eq(duration(0.25), 250 * time.millisecond)
assert.eq([kind(duration, d) for d in ("", "soon", "1w", "9999999d", 1e30)], ["invalid"] * 5)
assert.eq([kind(f, "x") for f in (int, float, time.parse_time, time.parse_duration, json.decode)], ["invalid"] * 5)
assert.eq((int(" 42\n"), int("ff", 16), float("1.5\n"), int(2.9)), (42, 255, 1.5, 2))

assert.eq([round(x) for x in (0.5, 1.5, 2.5, -1.5, 7)], [0, 2, 2, -2, 7])
assert.eq((round(2.675, 2), round(1250, -2), round(1.25, 1), type(round(2.0, 0))), (2.67, 1200, 1.2, "float"))
assert.eq((sum([1, 2.5]), sum([]), sum([[1], [2]], []), sum([time.second] * 2)), (3.5, 0, [1, 2], duration(2)))

point = struct(y = 1, x = [])
assert.eq((point.y, str(point), point == struct(x = [], y = 1), point == struct(y = 1)), (1, "struct(y = 1, x = [])", True, False))
assert.eq({struct(a = 1): "found"}[struct(a = 1)], "found")
point.x.append(point)
assert.eq(str(point), "struct(y = 1, x = [...])")
assert.eq([kind(f, point) for f in (json.encode, yaml.encode)], ["limit"] * 2)

value = {"z": b"\xff", "a": time.from_timestamp(0).in_location("UTC"), "d": duration("1.5s"), 404: "\x7f<", "s": set([1]), "t": struct(k = (None,))}
assert.eq(json.encode(value), '{"z":"/w==","a":"1970-01-01T00:00:00Z","d":1.5,"404":"\x7f<","s":[1],"t":{"k":[null]}}')
assert.eq(json.encode([1], indent = 2), "[\n  1\n]")
assert.eq(yaml.decode(yaml.encode(value)), json.decode(json.encode(value)))
assert.eq(list(json.decode(b'\xef\xbb\xbf{"b": 1,\r\n"a": 2}\r\n')), ["b", "a"])
assert.contains(catch(json.decode, '{"a": 1,\n "a": 2}')[1].message, 'line 2, column 5: the key "a" appears twice')
assert.eq([kind(json.decode, text) for text in ("", "[1", "1 2", b'"\xff"')], ["invalid"] * 4)

assert.eq(yaml.decode("\ufeff---\r\n# nothing\r\n---\r\na: yes\r\nb: 2026-01-01\r\n---\r\n"), {"a": "yes", "b": "2026-01-01"})
assert.eq((yaml.decode(""), yaml.decode_all("1\n---\n---\n2")), (None, [1, 2]))
assert.eq(yaml.decode("base: &b {x: 1, y: 1}\nmine: {y: 2, <<: *b}")["mine"], {"x": 1, "y": 2})
assert.contains(catch(yaml.decode, "a: 1\na: 2")[1].message, "line 2, column 1")
assert.contains(catch(yaml.decode, "1\n---\n2")[1].hint, "decode_all")

# What a pod can print.
assert.eq([kind(f, "[" * 3000000) for f in (json.decode, yaml.decode)], ["limit"] * 2)
assert.eq((kind(json.decode, "9" * 3000000), kind(int, "9" * 3000000)), ("limit", "invalid"))
assert.eq(kind(yaml.decode, "&a [*a]"), "limit")
laughs = "k0: &k0 x\n" + "".join(["k%d: &k%d [%s]\n" % (i, i, ("*k%d," % (i - 1)) * 9) for i in range(1, 12)])
assert.eq(kind(yaml.decode, laughs), "limit")
