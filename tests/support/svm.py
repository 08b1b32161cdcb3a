"""One small SVM, trained through the server by whichever test needs it first."""

import numpy as np

from services.core.geometry import Rect
from services.simulators.tissue import SyntheticTissue

NAME = "small-svm"


def trained_svm(client):
    if earlier := [each for each in client.scorers() if each.name == NAME]:
        return earlier[0]
    tissue, frame, slices = SyntheticTissue(11), Rect(0, 384, 0, 512), (0, 100, 200)
    images = [tissue.window(index, frame) for index in slices]
    masks = [tissue.targets(index, frame).astype(np.uint8) for index in slices]
    specimen = client.upload_specimen(NAME, images, masks)
    return client.train(NAME, specimen.id, kind="svm", effort=0.2)
