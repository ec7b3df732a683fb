"""OpenCV 4's Caffe importer, from the image file on. It runs in an environment of its own.

caffe_oracle.py PROTOTXT CAFFEMODEL LAYER CROP OUTPUT.npy IMAGE...
"""

import sys

import cv2
import numpy as np

prototxt, caffemodel, layer, crop, output, *paths = sys.argv[1:]
net = cv2.dnn.readNetFromCaffe(prototxt, caffemodel)
net.enableWinograd(False)
window = slice((256 - int(crop)) // 2, (256 - int(crop)) // 2 + int(crop))
rows = []
for path in paths:
    image = cv2.resize(cv2.imread(path), (256, 256))[window, window].astype(np.float32)
    net.setInput(cv2.dnn.blobFromImage(image, mean=(104.051, 112.514, 116.676)))
    rows.append(net.forward(layer).ravel().copy())
np.save(output, rows)
