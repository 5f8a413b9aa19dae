<View>
  <Header value="$prompt" size="4" style="margin: 0 0 4px"/>
  <View style="display: flex; flex-wrap: wrap; column-gap: 24px; align-items: center">
    <Labels name="{{ tags.CLASS }}" toName="{{ tags.PICTURE }}" opacity="0.02" strokeWidth="2">
      {% for text, colour in labels %}
      <Label value="{{ text }}" background="{{ colour }}"{% if loop.index < 10 %} hotkey="{{ loop.index }}"{% endif %}/>
      {% endfor %}
    </Labels>
    {% if purpose == "audit" %}
    <Choices name="{{ tags.NOTHING }}" toName="{{ tags.PICTURE }}" choice="multiple">
      <Choice value="{{ tags.NO_OBJECT }}" hotkey="n"/>
    </Choices>
    {% endif %}
  </View>
  <Image name="{{ tags.PICTURE }}" value="$picture" zoom="true" zoomControl="true" brightnessControl="true"
         contrastControl="true" defaultZoom="fit" maxWidth="100%" maxHeight="calc(100vh - 265px)"/>
  <Rectangle name="{{ tags.BOX }}" toName="{{ tags.PICTURE }}" canRotate="true" opacity="0.02" strokeWidth="2"
             strokeColor="#00c8ff" smart="false"/>
  <View style="display: flex; column-gap: 24px; justify-content: space-between; align-items: center; height: 32px">
    <Text name="origin" value="$origin"/>
    <Choices name="{{ tags.HEADING }}" toName="{{ tags.PICTURE }}" perRegion="true" choice="multiple">
      <Choice value="{{ tags.AMBIGUOUS }}" hotkey="a"/>
    </Choices>
  </View>
</View>
