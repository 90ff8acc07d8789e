"""Write clip.mp4, in which pictures of shapes/valid slide past: python film.py"""

import av
import numpy as np
from PIL import Image

strip = np.hstack([Image.open(f"shapes/valid/{n:04}.png").convert("RGB") for n in (6, 7, 9)])
with av.open("clip.mp4", "w", container_options={"movflags": "faststart"}) as container:
    stream = container.add_stream("libx264", 25, {"crf": "20"}, width=160, height=120)
    for left in range(0, 300, 4):
        pixels = np.ascontiguousarray(strip[:, left : left + 160])
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
    container.mux(stream.encode())
