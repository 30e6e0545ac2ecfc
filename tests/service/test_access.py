"""A broker with access rules. Each user has just the rights that docs/operations.md lists."""

from pathlib import Path

import pytest
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)

from tests.support.broker import PROMPT, free_port, one_node
from tests.support.build import counts
from tests.support.cluster import Cluster
from tests.support.process import eventually

pytestmark = pytest.mark.xdist_group("access")  # so that one process starts the broker

# Each right is an operation, a kind of resource, and what follows the transaction topic's name in the resource's.
RIGHTS = {
    "sender": {("WRITE", "TOPIC", "")},
    "granulator": {
        ("READ", "TOPIC", ""),
        ("READ", "GROUP", ".granulators"),
        ("WRITE", "TRANSACTIONAL_ID", ".granulators-"),
        *((right, "TOPIC", suffix) for right in ("WRITE", "DESCRIBE_CONFIGS") for suffix in (".granules", ".rejected")),
    },
    "worker": {
        ("READ", "TOPIC", ".granules"),
        ("DESCRIBE_CONFIGS", "TOPIC", ".granules"),
        ("WRITE", "TOPIC", ".itemsets"),
    },
}


@pytest.fixture(scope="module")
def addresses(module_broker):
    """Return two addresses of a broker: one on which anything is allowed, and one on which users log in."""
    port, login_port = free_port(), free_port()
    settings = one_node(port, free_port()) | PROMPT
    for key in ("listeners", "advertised.listeners"):
        settings[key] += f",SASL_PLAINTEXT://127.0.0.1:{login_port}"
    settings["listener.security.protocol.map"] += ",SASL_PLAINTEXT:SASL_PLAINTEXT"
    users = " ".join(f'user_{name}="secret"' for name in RIGHTS)
    settings |= {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
            f"org.apache.kafka.common.security.plain.PlainLoginModule required {users};"
        ),
    }
    return module_broker(port, settings).servers, f"127.0.0.1:{login_port}"


@pytest.fixture
def cluster(addresses):
    return Cluster(addresses[0])


@pytest.fixture
def as_user(addresses, cluster):
    def options(user, rights=None):
        acls = []
        for operation, kind, suffix in RIGHTS[user] if rights is None else rights:
            match = ACLResourcePatternType.PREFIXED if suffix.endswith("-") else ACLResourcePatternType.LITERAL
            resource = ResourcePattern(ResourceType[kind], cluster.topic + suffix, match)
            acls.append(ACL(f"User:{user}", "*", ACLOperation[operation], ACLPermissionType.ALLOW, resource))
        with cluster.admin() as admin:
            admin.create_acls(acls)
            for acl in acls:
                wanted = ACLFilter(acl.principal, "*", acl.operation, acl.permission_type, acl.resource_pattern)
                eventually(lambda wanted=wanted: admin.describe_acls(wanted)[0])
        login = f"security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username={user}\nsasl.password=secret"
        Path(user).write_text(login)
        return ["--bootstrap-servers", addresses[1], "--topic", cluster.topic, "--client-config", user]

    return options


def test_every_command_works_with_the_documented_rights(fifg, fimi, cluster, as_user):
    fifg.ok("topics", "--create", *cluster.options)
    sender, granulator, worker = map(as_user, RIGHTS)
    fifg.ok("replay", fimi(["tea jam"] * 50), *sender)
    cluster.send(["bad"])
    said = fifg.ok("granulate", "--drain", *granulator).err
    assert [line.split()[0] for line in said.splitlines() if "INFO" not in line and "Rejected" not in line] == []
    assert counts(fifg.json("worker", "--drain", *worker)) == {("jam", "tea"): 50}
    assert fifg.json("status", *granulator)["lag"]["granulator_lag"] == 0
    assert "Grant Describe on topic" in fifg.json("status", *worker)["lag_unknown"]
    for user, seen in ((granulator, [True, True, True, None]), (worker, [None, True, None, True])):
        assert [topic["exists"] for topic in fifg.json("topics", *user)["topics"]] == seen
        assert "(unknown without DescribeConfigs)" in fifg.ok("topics", *user).out
    cluster.send([["lost"], ["oil"]])
    cluster.delete_records(52)
    assert "51 to 52" in fifg.ok("skip", "--store", "none.db", *granulator).out
    fifg.ok("granulate", "--drain", *granulator)
    assert fifg.json("worker", "--drain", *worker)["baskets"] == 51


@pytest.mark.parametrize(
    ("user", "lacks", "remedy"),
    [
        ("granulator", ("READ", "TOPIC", ""), "Grant Read on topic {}"),
        ("granulator", ("READ", "GROUP", ".granulators"), "Grant Read on group {}.granulators"),
        ("granulator", ("WRITE", "TOPIC", ".granules"), "Grant Write on topic {}.granules"),
        ("granulator", ("WRITE", "TOPIC", ".rejected"), "Grant Write on topic {}.rejected"),
        (
            "granulator",
            ("WRITE", "TRANSACTIONAL_ID", ".granulators-"),
            "Grant Write on the transactional ids that begin with {}.granulators-",
        ),
        ("worker", ("READ", "TOPIC", ".granules"), "Grant Read on topic {}.granules"),
        ("worker", ("WRITE", "TOPIC", ".itemsets"), "Grant Write on topic {}.itemsets"),
    ],
)
def test_a_missing_right_is_named(fifg, cluster, as_user, user, lacks, remedy):
    fifg.ok("topics", "--create", *cluster.options)
    cluster.send([["tea"], "bad"])
    if user == "worker":
        fifg.ok("granulate", "--drain", *cluster.options)
    options = as_user(user, RIGHTS[user] - {lacks} | {("DESCRIBE", *lacks[1:])})
    outcome = fifg("granulate" if user == "granulator" else user, "--drain", *options)
    assert outcome.code == 1
    assert outcome.err.splitlines()[-1].endswith(remedy.format(cluster.topic))


def test_compaction_is_refused_even_where_the_setting_cannot_be_read(fifg, cluster, as_user):
    fifg.ok("worker", "--drain", *cluster.options)
    cluster.create(suffix=".rejected")
    cluster.send_and_compact([["tea"]] * 100)
    outcome = fifg("granulate", "--drain", *as_user("granulator"))
    assert (outcome.code, "as under cleanup.policy=compact" in outcome.err.splitlines()[-1]) == (1, True)
    assert "Set retention.ms=-1, or grant AlterConfigs" in outcome.err
    assert cluster.granulated() == 0
