"""Count the objects that cross a line in a video. This needs `pip install trackers`.

Usage: python count_crossings.py MODEL VIDEO X1 Y1 X2 Y2

The line's ends are in pixels. If it runs from top to bottom, "in" is from left to right.
`trackers` imports OpenCV, which on a server needs libGL (Debian's libgl1).
"""

import sys

import supervision as sv
from trackers import ByteTrackTracker

import darkcli

if len(sys.argv) != 7:
    sys.exit(__doc__)
model = darkcli.load(sys.argv[1])
x1, y1, x2, y2 = map(float, sys.argv[3:])
# A centre has crossed once it is seen on the other side three times, so a shaking box counts once.
line = sv.LineZone(
    sv.Point(x1, y1), sv.Point(x2, y2), [sv.Position.CENTER], minimum_crossing_threshold=3
)
tracker = ByteTrackTracker(track_activation_threshold=0.5, high_conf_det_threshold=0.5)

for frame in darkcli.read_frames(sys.argv[2]):
    found = model.detect(frame, thresh=0.1)  # ByteTrack uses weak boxes to keep hold of a track
    detections = sv.Detections(found.xyxy, confidence=found.confidence, class_id=found.class_id)
    # Darknet may give one object two classes, and it would be counted twice.
    tracked = tracker.update(detections.with_nms(0.5, class_agnostic=True))
    line.trigger(tracked[tracked.tracker_id >= 0])

ins, outs = line.in_count_per_class, line.out_count_per_class
for class_id in sorted(ins | outs):
    name = model.names[class_id] if model.names else class_id
    print(f"{name}: {ins.get(class_id, 0)} in, {outs.get(class_id, 0)} out")
print(f"total: {line.in_count} in, {line.out_count} out")
