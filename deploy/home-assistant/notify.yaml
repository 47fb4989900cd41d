blueprint:
  name: Canthus, who is there
  description: >-
    Tells a phone who has come, with their picture. A visit has one notification, which is
    rewritten in silence if Canthus learns more, as when "Someone" turns out to be Alice.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    notify_action:
      name: Notify
      description: The action that reaches your phone or a group, like notify.mobile_app_pixel.
      selector:
        text:
    kinds:
      name: Tell me of
      default: [arrival, stranger, undecided]
      selector:
        select:
          multiple: true
          options:
            - {value: arrival, label: People who are enrolled}
            - {value: stranger, label: Strangers}
            - {value: undecided, label: Someone who stays without being told apart}
    cameras:
      name: Cameras
      description: By their names in Canthus. With none, all of them.
      default: []
      selector:
        text:
          multiple: true
    people:
      name: People
      description: Whose arrivals to tell of, by name or id. With none, everyone's.
      default: []
      selector:
        text:
          multiple: true
    cooldown:
      name: Cooldown
      description: >-
        How long after a notification the same person, or another stranger, at the same camera
        gets none. Anyone else always does.
      default: 60
      selector:
        number: {min: 0, max: 3600, unit_of_measurement: s, mode: box}
    topic:
      name: Topic
      description: Change it if you have changed the prefix in Canthus.
      default: canthus/alerts
      selector:
        text:

mode: queued
max: 100
trace:
  stored_traces: 0  # a trace would keep the name of someone who has been forgotten

variables:
  kinds: !input kinds
  cameras: !input cameras
  people: !input people
  cooldown: !input cooldown

# Alerts are never retained, so no restart repeats one. An entity's state would come back.
triggers:
  - trigger: mqtt
    topic: !input topic

conditions:
  - >-
    {% set alert = trigger.payload_json %}
    {{ alert.event_type in kinds
       and (not cameras or alert.camera in cameras)
       and (not people or not alert.person
            or alert.person.name in people or alert.person.id in people) }}
  - >-
    {% set quiet_s, last = trigger.payload_json.quiet_s, this.attributes.last_triggered %}
    {{ quiet_s is none or quiet_s >= cooldown
       or not last or (now() - last).total_seconds() >= cooldown }}

actions:
  - action: !input notify_action
    data:
      message: >-
        {% set alert = trigger.payload_json %}
        {% set nameless = 'A stranger' if alert.event_type == 'stranger' else 'Someone' %}
        {{ alert.person.name if alert.person else nameless }} is at {{ alert.camera }}
      data:
        tag: canthus-{{ trigger.payload_json.track }}
        alert_once: true
        # An https link works anywhere, and is of this very visit. Any other may only work at home,
        # so the image entity, which the phone gets through Home Assistant, comes before it.
        image: >-
          {% set alert = trigger.payload_json %}
          {% set link = alert.picture or '' %}
          {% set entity = states.image
             | selectattr('attributes.canthus_topic', 'defined')
             | selectattr('attributes.canthus_topic', 'eq', alert.picture_topic)
             | map(attribute='attributes.entity_picture') | first | default('') %}
          {{ link if link.startswith('https:') else entity or link }}
