def test_a_pod_that_cannot_say_gets_a_ticket():
    sim.pod("a", {"app": "web"})
    sim.pod("b", {"app": "web"}, shell = False)
    assert.eq(sim.run("ops.star", selector = "app=web").value, {"a": "Linux", "b": 1})

def test_a_ticket_needs_a_title():
    assert.fails("invalid", ticket.open, "a", "")
