from math import isnan

import pytest
from support import write_cfg

from darkcli import read_network
from darkcli.tools.report.network import learning_rate, schedule


def net_of(keys):
    short = f"[net] {keys} inputs=1 learning_rate=2 max_batches=100 [softmax]"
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
