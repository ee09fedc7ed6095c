{% macro properties(values) %}
<Option type="Map">
{% for name, value in values.items() %}
  <Option type="QString" name="{{ name }}" value="{{ value }}"/>
{% endfor %}
</Option>
{% endmacro %}
{% macro outline(colour, width, style="solid") %}
<layer class="SimpleFill" enabled="1" pass="0" locked="0">
{{ properties({"style": "no", "outline_color": colour, "outline_style": style,
  "outline_width": width, "outline_width_unit": "MM", "joinstyle": "miter"}) }}
</layer>
{% endmacro %}
{% macro temporal(time_type) %}
{% if time_type == "datetime" %}
<temporal enabled="1" mode="1" startField="time" durationUnit="s" fixedDuration="1" accumulate="0"/>
{% else %}
<temporal enabled="1" mode="4" startExpression="to_datetime(&quot;time&quot;)"
  endExpression="to_datetime(&quot;time&quot;) + to_interval('1 second')" accumulate="0"/>
{% endif %}
{% endmacro %}
