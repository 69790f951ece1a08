"""A method is refused a formatted secret, as a builtin is."""

load("lib.star", "fails")

def formatted(template, *values):
    """The checker would warn of a secret that it sees formatted."""
    return template.format(*values)

def test_a_stream_is_not_sent_the_placeholder():
    password = secret("made-up-7731")
    sql = pod.stream("bb", ["cat"], stdin = True)
    sql.write("<secret> is text until a secret has been formatted\n")
    fails("invalid", "has formatted a secret", sql.write, formatted("PASSWORD {};", password))
    fails("invalid", "has formatted a secret", sql.expect, formatted("{}", password))
    sql.write("PASSWORD " + password + ";")
    assert.eq(sql.wait().stdout.splitlines()[1:], ["PASSWORD made-up-7731;"])
