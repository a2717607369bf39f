"""Each score's name in plain words."""

MEANINGS = {
    "iou": (
        "For each label, the time to which both you and the model give it, as a share of the time to which "
        "either does. Then the mean over labels."
    ),
    "pixel_accuracy": "The share of your labelled time that the model labels as you did. Long labels weigh most.",
    "frame_f1": "How far the model's time for each label overlaps yours, however it is cut up. The mean over labels.",
    "mse": "How far the model's probabilities are from your labels, as a mean square. 0 is best.",
    "boundary_f1_0.5s": "How well the changes of label are found within half a second, without false ones.",
    "boundary_f1_3s": "How well the changes of label are found within three seconds, without false ones.",
    "accuracy": "The share of clips that get the right label.",
    "clip_f1": "How well each label's clips are found, without false ones. The mean over labels.",
    "roc_auc": "The chance that a clip with a label is rated above one without it. Guessing scores 0.5.",
    "f1": (
        "Precision and recall in one number, which is high only if the model misses little and finds little "
        "that is false. The mean over labels."
    ),
    "precision": "Of the events that the model found, the share that are right.",
    "recall": "Of the events that you labelled, the share that the model found.",
    "count_error": (
        "How far a label's count is off, as a share of the true one. 0 is best, but misses and false finds can cancel."
    ),
    "syllable_error_rate": "The edits that turn the model's sequence of labels into yours, for each event. 0 is best.",
    "calibration_error": "The mean gap between the model's confidence and how often it is right. 0 is best.",
    "true_count": "The number of events that you labelled.",
    "found_count": "The number of events that the model found.",
    "map": (
        "Mean average precision: how well confidence puts right events above false ones, before any threshold. "
        "It is averaged over overlaps from 50% to 95%, so it also asks for exact edges."
    ),
    "map50": "As map, where an overlap of 50% makes an event right.",
    "map75": "As map, where an overlap of 75% makes an event right.",
    "unexpected_seconds": "The time to which the model gave labels that these recordings do not have. 0 is best.",
    "unexpected_count": "The events found for labels that these recordings do not have. 0 is best.",
    "unexpected_clips": "The clips that got labels which these recordings do not have. 0 is best.",
}
