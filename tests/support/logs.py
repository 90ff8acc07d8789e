"""Training logs in the formats of each fork's source, for values that a test chooses."""

TABLE = "   layer   filters  size/strd(dil)      input                output\n"
START = (
    f" CUDA-version: 11010 (11020)\n{TABLE}mini_batch = 4, batch = 64, time_steps = 1, train = 1 \n"
)
BEGIN = "Learning Rate: 0.001, Momentum: 0.9, Decay: 0.0005\n"
END = (
    "Saving weights to backup/my_final.weights\n"
    "If you want to train from the beginning, then use flag in the end of training command\n"
)
HEAD = "v3 (iou loss, Normalizer: (iou: 0.07) Region 30 Avg (IOU: {:f}), count: 1, class_loss = 1\n"
NO_LABEL = "Can't open label file. (This can be normal only if you use MSCOCO): obj/1.txt \n"
NO_MEMORY = " Try to set subdivisions=64 in your cfg-file. \n\n CUDA Error: out of memory\n"


def loss_at(iteration):
    """With three decimals, which every fork prints."""
    return round(1 + 90 / iteration, 3)


def alexeyab(first, last, *, maps=None, step=1, total=1000, nan=(), batch=64, each=None):
    """One run up to its last iteration, without its end. `each` precedes each iteration."""
    text, best, maps = [START, BEGIN], -1, maps or {}
    for n in range(first, last + 1, step):
        loss = "-nan" if n in nan else f"{loss_at(n):f}"
        average = loss if n in nan or n == first else f"{loss_at(n) + 0.5:f}"
        text += [HEAD.format(0.5) if each is None else each, "Loaded: 0.000042 seconds\n"]
        if best > 0:
            text.append(f" Last accuracy mAP@0.50 = 1.00 %, best = {100 * best:.2f} % ")
        text.append(
            f"\x1b[H\x1b[J{n}/{total}: loss=9.9 hours left=2.5\a\n {n}: {loss}, {average} avg "
            f"loss, 0.001000 rate, 0.5 seconds, {n * batch * step} images, 2.500000 hours left\n"
        )
        if n in maps:
            text.append(f"\r4\r8{detector_map(maps[n])}")
            text.append(f"\n mean_average_precision (mAP@0.50) = {maps[n]:f} \n")
            if maps[n] >= best:
                best = maps[n]
                text.append("New best mAP!\nSaving weights to backup/my_best.weights\n")
        if n % 250 == 0:
            text.append(f"Saving weights to backup/my_{n}.weights\n")
        if n % 100 == 0:
            text.append("Saving weights to backup/my_last.weights\n")
    return "".join(text)


def detector_map(score):
    return f"\n mean average precision (mAP@0.50) = {score:f}, or {100 * score:.2f} % \n"


def pjreddie(iterations, batch=64):
    head = "Region 82 Avg IOU: -nan, Class: -nan, Obj: -nan, No Obj: 0.5, .5R: -nan,  count: 0\n"
    return BEGIN + "".join(
        f"{head}{n}: {loss_at(n):f}, {loss_at(n) + 0.5:f} avg, 0.001000 rate, 0.500000 seconds, "
        f"{n * batch} images\n"
        for n in iterations
    )


HANK_AI_START = 'Darknet V5 "Moonlit" \x1b[1;37mv5.1\x1b[0m\n'


def hank_ai(last, maps, middle="last=none, best=none, mAP=100, "):
    text = HANK_AI_START + BEGIN
    for n in range(1, last + 1):
        text += (
            f"\x1b]2;{n}/1000: loss=9.9 time=3 hours\a\x1b[1;37m{n}\x1b[0m: "
            f"loss=\x1b[0;31m{loss_at(n):.3f}\x1b[0m, avg loss=\x1b[0;31m{loss_at(n) + 0.5:.3f}"
            f"\x1b[0m, {middle}rate=0.00100000, load 64=6.6 milliseconds, train=72.6 milliseconds, "
            f"{n * 64} images, time remaining=3 hours\n"
        )
        if n in maps:
            text += f"-> mean average precision (mAP@0.50)=\x1b[1;31m{100 * maps[n]:.2f}%\x1b[0m\n"
    return text
