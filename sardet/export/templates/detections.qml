{% import "layer.qml" as layer %}
<qgis version="3.22.0" styleCategories="Symbology|Fields|Temporal">
{{ layer.temporal(time_type) }}
<renderer-v2 type="RuleRenderer" symbollevels="0" forceraster="0" enableorderby="0">
<rules key="root">
{% for label, filter, colour, shape in rules %}
  <rule key="rule{{ loop.index }}" symbol="{{ loop.index }}" label="{{ label }}" filter="{{ filter }}"/>
{% endfor %}
</rules>
<symbols>
{% for label, filter, colour, shape in rules %}
<symbol type="fill" name="{{ loop.index }}" alpha="1" clip_to_extent="0">
{{ layer.outline(colour ~ ",255", 0.45, "solid" if shape == "circle" else "dash") }}
{# A ring marks the target until the map is close enough for its outline to show. #}
<layer class="CentroidFill" enabled="1" pass="0" locked="0">
{{ layer.properties({"point_on_all_parts": 0}) }}
<symbol type="marker" name="@{{ loop.index }}@1" alpha="1">
<layer class="SimpleMarker" enabled="1" pass="0" locked="0">
{{ layer.properties({"name": shape, "color": colour ~ ",70", "outline_color": colour ~ ",255",
  "outline_width": 0.35, "outline_width_unit": "MM", "size": 2.6, "size_unit": "MM"}) }}
<data_defined_properties><Option type="Map">
  <Option type="QString" name="name" value=""/>
  <Option type="Map" name="properties"><Option type="Map" name="enabled">
    <Option type="bool" name="active" value="true"/>
    <Option type="QString" name="expression"
      value="@map_scale &gt; if(&quot;lon&quot; IS NULL, 0, 400 * coalesce(&quot;length_m&quot;, 50))"/>
    <Option type="int" name="type" value="3"/>
  </Option></Option>
  <Option type="QString" name="type" value="collection"/>
</Option></data_defined_properties>
</layer>
</symbol>
</layer>
</symbol>
{% endfor %}
</symbols>
</renderer-v2>
<aliases>
{% for field, name in aliases.items() %}
  <alias field="{{ field }}" name="{{ name }}" index="{{ loop.index }}"/>
{% endfor %}
</aliases>
<layerGeometryType>2</layerGeometryType>
</qgis>
