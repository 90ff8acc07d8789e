from math import isnan

import numpy as np
import pytest
from support import write_cfg

from darkcli import read_network
from darkcli.tools.report.schedule import learning_rate, schedule, short_cycles


def net_of(keys, end=100):
    short = f"[net] {keys} inputs=1 learning_rate=2 max_batches={end} [softmax]"
    return read_network(write_cfg("a.cfg", short)).net


@pytest.mark.parametrize(
    ("keys", "rates"),
    [
        ("burn_in=10 power=2", {0: 0, 5: 0.5, 10: 2, 100: 2}),
        ("policy=step step=10 scale=0.5", {9: 2, 10: 1, 25: 0.5}),
        ("policy=steps steps=10,20 scales=0.5,4", {9: 2, 10: 1, 20: 4}),
        ("policy=exp gamma=0.5", {0: 2, 3: 0.25}),
        ("policy=poly power=2", {50: 0.5, 100: 0}),
        ("policy=sigmoid gamma=100 step=10", {0: 2, 10: 1, 100: 0}),
        ("policy=random power=3", {7: 0.5}),
        ("policy=sgdr sgdr_cycle=10 learning_rate_min=1", {0: 2, 5: 1.5, 10: 1, 20: 1.5, 30: 1}),
        ("policy=sgdr sgdr_cycle=10 sgdr_mult=1 learning_rate_min=1", {15: 1.5, 10**9: 1}),
    ],
)
def test_learning_rates(here, keys, rates):
    net = net_of(keys)
    assert {t: learning_rate(net, t) for t in rates} == pytest.approx(rates)


@pytest.mark.parametrize(
    "keys", ["policy=step step=0", "policy=exp gamma=1e30", "policy=sgdr sgdr_cycle=0"]
)
def test_rates_that_do_not_exist_are_left_out(here, keys):
    assert isnan(learning_rate(net_of(keys), 50))
    assert 50 not in dict(schedule(net_of(keys)))


@pytest.mark.parametrize(
    "keys",
    [
        "policy=sgdr sgdr_cycle=9000 sgdr_mult=1 burn_in=1000",
        "policy=sgdr sgdr_cycle=1000 burn_in=1000",
        "policy=step step=7001 scale=0.9",
        "policy=steps steps=400001,450001 scales=.1,.1",
    ],
)
def test_the_line_is_the_rate_between_its_points_too(here, keys):
    net = net_of(keys, 500_200)
    band = short_cycles(net)
    after = band["iterations"][1] if band else net.burn_in
    iterations = range(after + 1, 500_200, 97)
    drawn = np.interp(iterations, *zip(*schedule(net)))
    assert drawn == pytest.approx([learning_rate(net, t) for t in iterations], abs=0.01)
    assert after < 20_000


@pytest.mark.parametrize("cycle", [1, 1000])
def test_cycles_too_short_to_draw_are_a_band_and_the_rate_is_stated(report, cycle):
    net = net_of(f"policy=sgdr sgdr_cycle={cycle} sgdr_mult=1 learning_rate_min=1", 500_000)
    assert short_cycles(net) == {"iterations": [0, 500_000], "rates": [1, 2]}
    assert schedule(net) == [(0, 2)]
    page = report("a.cfg")
    assert page.locator("#training .band").bounding_box()["width"] > 400
    assert "learning_rate=2, policy=sgdr" in page.inner_text("#training")
    assert "The rate ends at 1." in page.inner_text("#training")
