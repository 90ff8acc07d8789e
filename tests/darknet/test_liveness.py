from darkcli.darknet.memory import last_uses, live_sizes


def test_a_value_lives_from_its_making_to_its_last_use():
    # The steps make 1 from the input 0, then 2 from 1, then 3 from both.
    uses, sizes = [[0], [1], [1, 2]], {0: 1000, 1: 100, 2: 10, 3: 1}
    assert last_uses(uses) == [[0], [], [1, 2]]
    assert last_uses(uses, kept={0, 2}) == [[], [], [1]]
    assert list(live_sizes([1, 2, 3], last_uses(uses), sizes)) == [1100, 110, 111]
