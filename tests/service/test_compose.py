"""docker-compose.yml without a Docker engine: Compose checks the file, and its services run as local processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import process
from tests.support.broker import IMAGE, POM, free_port
from tests.support.cluster import Cluster
from tests.support.process import eventually

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services():
    for compose in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(compose[0]) and not subprocess.run([*compose, "version"], capture_output=True).returncode:
            return json.loads(subprocess.check_output([*compose, "config", "--format", "json"], cwd=ROOT))["services"]
    pytest.skip("Docker Compose is not installed")


def test_the_broker_is_the_tested_version_and_is_published_on_loopback_only(services):
    assert services["kafka"]["image"] == IMAGE
    assert f"<kafka.version>{IMAGE.split(':')[1]}</kafka.version>" in POM.read_text()
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", [])] == ["127.0.0.1"]


def test_all_but_the_feed_restart_since_each_run_of_it_would_add_its_baskets_again(services):
    policies = {name: service["restart"] for name, service in services.items()}
    assert policies == dict.fromkeys(["kafka", "granulator", "worker"], "unless-stopped") | {"feed": "no"}


@pytest.mark.slow
def test_the_services_own_commands_and_environment_make_a_live_pipeline(
    services, own_broker, spawn, tmp_path, default_timeouts
):
    (volume,) = services["worker"]["volumes"]
    ports = {port: free_port() for port in ("9092", "19092", "9093", "9464", "9465")}

    def local(value):
        value = re.sub(r"[\w.]+:(\d{4,5})\b", lambda address: f"127.0.0.1:{ports[address[1]]}", value)
        value = str(ports.get(value, value))
        return re.sub(f"^{volume['target']}/", f"{tmp_path}/volume/", value)

    def environment(name):
        return {key: local(value) for key, value in services[name]["environment"].items()}

    (tmp_path / "volume").mkdir()
    settings = {key.removeprefix("KAFKA_").lower().replace("_", "."): v for key, v in environment("kafka").items()}
    broker = own_broker(ports["9092"], settings)
    cluster = Cluster(broker.servers, "transactions")
    started = [
        spawn(*services[name]["command"], env=os.environ | environment(name)) for name in services if name != "kafka"
    ]
    eventually(lambda: cluster.latest_result().get("baskets"))
    assert "pasta sauce, spaghetti" in process.run("itemsets", env=os.environ | environment("worker")).stdout
    assert (tmp_path / "volume" / "fifg.db").exists()
    assert [running.poll() for running in started] == [None, None, None]

    def is_healthy(name):
        kind, python, *arguments = services[name]["healthcheck"]["test"]
        assert (kind, python) == ("CMD", "python")
        check = subprocess.run([sys.executable, *arguments], env=environment(name), capture_output=True)
        return check.returncode == 0

    assert [is_healthy("granulator"), is_healthy("worker")] == [True, True]
    broker.kill()
    eventually(lambda: not is_healthy("granulator") and not is_healthy("worker"))
