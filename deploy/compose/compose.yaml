# A classifier, a worker for each camera of canthus.toml, and an MQTT broker.
# Put the three passwords in a file named .env beside this one, then: docker compose up --detach
name: canthus

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  init: true

x-canthus: &canthus
  <<: *confined
  image: canthus
  pull_policy: never # built below; a registry's image of this name is not ours

x-settings: &settings ./canthus.toml:/etc/canthus/canthus.toml:ro

x-worker: &worker
  <<: *canthus
  volumes: [*settings, "worker-keys:/keys/worker:ro"]
  depends_on:
    keys: { condition: service_completed_successfully }

services:
  keys:
    <<: *canthus
    build: { context: ../.., dockerfile: deploy/Dockerfile }
    restart: "no"
    network_mode: none
    entrypoint: [make-keys.sh, /keys]
    volumes: ["classifier-keys:/keys/classifier", "worker-keys:/keys/worker"]

  classifier:
    <<: *canthus
    command: classifier --quiet --config /etc/canthus/canthus.toml --keys /keys/classifier
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?set it in .env}
    volumes: [*settings, "classifier-keys:/keys/classifier:ro", "gallery:/var/lib/canthus"]
    # The console speaks plain HTTP. Put a TLS proxy in front of it before you open it up.
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz')"]
      start_period: 2m
    depends_on:
      keys: { condition: service_completed_successfully }

  door:
    <<: *worker
    command: worker --camera door --config /etc/canthus/canthus.toml --keys /keys/worker
    environment:
      DOOR_PASSWORD: ${DOOR_PASSWORD:?set it in .env}

  hall:
    <<: *worker
    command: worker --camera hall --config /etc/canthus/canthus.toml --keys /keys/worker
    environment:
      HALL_PASSWORD: ${HALL_PASSWORD:?set it in .env}

  mosquitto:
    <<: *confined
    image: eclipse-mosquitto:2
    user: "1883:1883"
    entrypoint: [sh, -ec]
    command:
      - |
        umask 077
        printf 'canthus:%s\n' "$$MQTT_PASSWORD" > /tmp/passwords
        mosquitto_passwd -U /tmp/passwords
        exec mosquitto -c /mosquitto/config/mosquitto.conf
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?set it in .env}
    volumes: ["./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro"]
    ports: ["127.0.0.1:1883:1883"]

volumes:
  gallery:
  classifier-keys:
  worker-keys:
