{% import "layer.qml" as layer %}
<qgis version="3.22.0" styleCategories="Symbology|Temporal">
{{ layer.temporal(time_type) }}
<renderer-v2 type="singleSymbol" symbollevels="0" forceraster="0" enableorderby="0">
<symbols>
<symbol type="fill" name="0" alpha="1" clip_to_extent="1">
{{ layer.outline("110,160,200,200", 0.25) }}
</symbol>
</symbols>
</renderer-v2>
<layerGeometryType>2</layerGeometryType>
</qgis>
