# The tracker's settings. Copy this file, change it, and give the copy as tracker=.
tracker_type: bytetrack
track_high_thresh: 0.25 # detections from this score on are preferred
track_low_thresh: 0.0 # weaker ones, down to this score and to conf=, may only continue a track
new_track_thresh: 0.25 # the score that starts a track
track_buffer: 30 # processed frames for which a lost object is remembered
match_thresh: 0.85 # a box with an IoU above 1 minus this can match, however unlikely its motion
fuse_score: false # multiply that IoU by the score, for the preferred detections
max_jump: 3.0 # lengths that a new object may move in one frame; 0 matches by IoU alone
gmc_method: sparseOptFlow # compensate for the camera's motion; none for a camera that never moves
