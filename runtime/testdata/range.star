"""A huge range is never gathered in memory, and serves for all else."""

huge = range(1 << 40)

def extend_in_place(items):
    gathered = []
    gathered += items

for gather in [
    list,
    tuple,
    set,
    sorted,
    reversed,
    enumerate,
    bytes,
    zip,
    extend_in_place,
    [].extend,
    set().union,
    set().update,
    set().symmetric_difference,
    json.encode,
    lambda items: sorted(iterable = items, key = lambda i: -i),
    lambda items: zip(items, items),
    lambda items: max(*items),
    lambda items: [].extend(items[1::2]),
]:
    assert.eq((gather, catch(gather, huge)[1].kind), (gather, "limit"))

def first_above(limit):
    for i in huge:
        for j in huge:
            if j > 1:
                break
        if i > limit:
            return i

assert.eq(first_above(3), 4)
assert.eq((len(huge), huge[-1], list(huge[:2]), 5 in huge, any(huge)), (1 << 40, (1 << 40) - 1, [0, 1], True, True))
assert.eq(zip(huge, ["a", "b"]), [(0, "a"), (1, "b")])
assert.eq((huge == range(3), range(3) == huge[:3], type(huge), str(range(1, 3))), (False, True, "range", "range(1, 3)"))
assert.eq((max(*range(3)), bytes(range(97, 99)), zip()), (2, b"ab", []))
