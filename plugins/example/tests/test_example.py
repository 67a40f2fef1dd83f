"""These need the plugin installed."""

from ultracat import testing


def test_every_component_keeps_its_contract():
    testing.check_plugin("ultracat-example")


def test_the_last_integer_is_the_answer():
    testing.check_postprocessor("last_integer", {"1000 + 900 is 1,900.": "1900", "About 2.5": None, "No idea": None})


def test_a_tolerance_accepts_a_near_miss():
    testing.check_metric({"name": "within", "tolerance": 2}, testing.item("XIV?", "14"), right="16", wrong="17")
