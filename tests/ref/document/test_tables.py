"""Each table that has to stand apart from `nodes.KINDS` or `events.FACTS` has all of its rows."""

from typing import get_args

from ingot_conform.fuzz.programs import steps
from ingot_ref import events
from ingot_ref.cli import trace
from ingot_ref.document import ir, nodes
from ingot_ref.interpreter import flow


def test_every_kind_can_be_read_run_and_generated():
    assert set(get_args(ir.NodeKind)) == nodes.KINDS.keys()
    assert flow._EXECUTE.keys() - {nodes.Malformed} == {k.fields for k in nodes.KINDS.values()}
    inserted_by_the_compiler = {"approval", "state.read"}
    assert steps._STEP.keys() == nodes.KINDS.keys() - inserted_by_the_compiler


def test_every_event_has_its_facts_its_writer_and_its_line_in_a_trace():
    names = {event.__struct_config__.tag for event in get_args(events.Event)}
    assert events.FACTS.keys() == trace._LINES.keys() == names
    of_nodes = {name for k in nodes.KINDS.values() for name in (*k.events, k.each_pass) if name}
    of_runs = {name for name in names if name.startswith("run")}
    assert of_nodes | of_runs | {"nodeStarted", "fallbackTaken"} == names
