"""Run by the system's Python: load a raster and detections in QGIS, draw them, print what it saw.

qgis_render.py RASTER LAYER_URI PICTURE_PREFIX
"""

import json
import os
import sys

from qgis.core import (
    QgsApplication,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSize

application = QgsApplication([], False)
application.initQgis()
messages = []
application.messageLog().messageReceived.connect(lambda text, *rest: messages.append(text))
raster, layer = QgsRasterLayer(sys.argv[1]), QgsVectorLayer(sys.argv[2])
first = next(layer.getFeatures()).geometry().boundingBox()
for view, extent in (
    ("far", layer.extent().buffered(20 * first.width())),
    ("near", first.buffered(first.height())),
):
    for name, layers in (("raster", [raster]), ("both", [layer, raster])):
        settings = QgsMapSettings()
        settings.setLayers(layers)
        settings.setDestinationCrs(layer.crs())
        settings.setOutputSize(QSize(700, 700))
        settings.setExtent(extent)
        settings.setEllipsoid("EPSG:7030")
        job = QgsMapRendererSequentialJob(settings)
        job.start()
        job.waitForFinished()
        job.renderedImage().save(f"{sys.argv[3]}-{view}-{name}.png")
facts = {
    "renderer": layer.renderer().type(),
    "alias": layer.attributeAlias(layer.fields().indexOf("length_m")),
    "temporal": layer.temporalProperties().isActive(),
    "messages": messages,
}
print(json.dumps(facts), flush=True)
os._exit(0)  # QGIS may crash while Python tears its objects down
