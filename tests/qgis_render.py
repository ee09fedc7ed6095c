"""Run by the system's Python: load a raster and detections in QGIS, draw them, print what it saw.

qgis_render.py RASTER LAYER_URI PICTURE_PREFIX
"""

import json
import os
import sys

from qgis.core import (
    QgsApplication,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSize

application = QgsApplication([], False)
application.initQgis()
messages = []
application.messageLog().messageReceived.connect(lambda text, *rest: messages.append(text))
raster, layer = QgsRasterLayer(sys.argv[1]), QgsVectorLayer(sys.argv[2])
styled_unasked = layer.renderer().type()
layer.loadDefaultStyle()  # as the desktop does; only the constructor drops the time settings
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
        scope = QgsExpressionContextUtils.mapSettingsScope(settings)
        context = QgsExpressionContext()
        context.appendScope(scope)
        settings.setExpressionContext(context)
        job = QgsMapRendererSequentialJob(settings)
        job.start()
        job.waitForFinished()
        job.renderedImage().save(f"{sys.argv[3]}-{view}-{name}.png")
source = sys.argv[2].partition("|")[0]
facts = {
    "renderer": styled_unasked,
    "layers": [part.name() for part in QgsProviderRegistry.instance().querySublayers(source)],
    "alias": layer.attributeAlias(layer.fields().indexOf("length_m")),
    "temporal": layer.temporalProperties().isActive(),
    "messages": messages,
}
print(json.dumps(facts), flush=True)
os._exit(0)  # QGIS may crash while Python tears its objects down
