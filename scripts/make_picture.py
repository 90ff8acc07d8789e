"""Writes docs/shapes.png, the README's picture: what the example model finds in three pictures."""

from pathlib import Path

from PIL import Image

import darkcli

ROOT = Path(__file__).resolve().parents[1]
SHAPES = ROOT / "examples" / "shapes"
PICTURES = ("0014", "0044", "0047")
WIDTH, HEIGHT, GAP = 288, 192, 8  # enlarged, so that the labels leave the shapes visible

if __name__ == "__main__":
    model = darkcli.load(SHAPES / "shapes.cfg", SHAPES / "backup" / "shapes_final.weights")
    strip = Image.new("RGBA", (len(PICTURES) * (WIDTH + GAP) - GAP, HEIGHT))
    for place, name in enumerate(PICTURES):
        picture = Image.open(SHAPES / "valid" / f"{name}.png").convert("RGB")
        picture = picture.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
        drawn = darkcli.draw_detections(picture, model.detect(picture, thresh=0.5))
        strip.paste(drawn, (place * (WIDTH + GAP), 0))
    strip.save(ROOT / "docs" / "shapes.png", optimize=True)
