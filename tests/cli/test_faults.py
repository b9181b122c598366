from benchmarks import faults


def test_kills_at_random_instants_do_no_harm():
    counts = faults.measure(kills=9, seed=0)
    assert {harm: counts[harm] for harm in faults.HARMS} == dict.fromkeys(faults.HARMS, 0)
    assert counts["kills"] == 9
