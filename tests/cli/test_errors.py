import socket
import subprocess

import pytest


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("run missing.dat", "cannot read missing.dat: No such file"),
        ("run baskets.dat missing.dat", "missing.dat"),
        ("run .", "one table of Parquet files"),
        ("run sales.csv --item-column sku", "no column is named 'sku'"),
        ("run sales.csv --quantity-column qty", "need --item-column"),
        ("run sales.csv --layout item", "--item-column"),
        ("run sales.csv --items-field lines", "for JSON Lines"),
        ("run sales.csv --items-field lines.", "--items-field must be"),
        ("run sales.csv --encoding base64", "--encoding must"),
        ("run sales.csv --delimiter ab", "--delimiter must"),
        ("run sales.csv --time-format dd/mm/yyyy", "--time-format must"),
        ("run sales.csv --catalogue missing.csv", "cannot read missing.csv"),
        ("run", "Missing argument"),
        ("mine", "No such command"),
        ("run baskets.dat --suport 1", "No such option"),
        ("run baskets.dat --measure best", "--measure"),
        ("run baskets.dat --top many", "--top"),
        ("run baskets.dat --top 0", "--top must be"),
        ("run baskets.dat --min-support often", "--min-support must be a share"),
        ("run baskets.dat --min-support nan", "--min-support must be a share"),
        ("run baskets.dat --min-support 0", "above 0"),
        ("run baskets.dat --min-support 5", "5%"),
        ("run baskets.dat --min-support 1% --min-count 2", "not both"),
        ("run baskets.dat --min-length 3 --max-length 2", "above --max-length"),
        ("run baskets.dat --length 3 --max-length 4", "--length"),
        ("run baskets.dat --gamma 1 --min-count 1", "--gamma needs --length"),
        ("run baskets.dat --gamma nan", "--gamma must be"),
        ("run baskets.dat --strictness 0", "--strictness"),
        ("run baskets.dat --granule-size 9", "--granule-size must be"),
        ("run baskets.dat --alpha 0.1", "all of --alpha"),
        ("run baskets.dat --alpha 0.1 --beta 0 --lag 5", "--beta must be"),
        ("run baskets.dat --alpha 0.1 --granule-size 100", "not both"),
        ("run baskets.dat --max-age soon", "--max-age must be"),
        ("run baskets.dat --fuzzy-only", "--measure"),
        ("run baskets.dat --store no/such/folder.db", "unable to open"),
        ("run baskets.dat --store baskets.dat", "not a database"),
        ("run baskets.dat --target maximal", "needs --min-support"),
        ("run baskets.dat --target closed --measure min", "needs the exact measure"),
        ("run baskets.dat --ignore tea --containing tea", "both ignored and asked for"),
        ("run baskets.dat --last 7", "--last needs a unit"),
        ("run baskets.dat --last 7d", "have no time"),
        ("itemsets --since yesterday", "--since must be a time"),
        ("itemsets --since 2026-02-01 --until 2026-02-01", "--until must be after"),
        ("itemsets --since 2026-02-01 --last 1d", "not both"),
        ("rules --measure gsup", "needs the exact measure"),
        ("rules --min-confidence 80", "--min-confidence must be"),
        ("rules --min-lift high", "--min-lift"),
        ("support", "Missing argument"),
        ("report", "no store at fifg.db"),
        ("itemsets", "no store at fifg.db"),
        ("status --store missing.db", "no store at missing.db"),
        ("granules --store missing.db", "no store at missing.db"),
        ("granules --output sizes.html", "needs --plot"),
        ("replay", "FILE"),
        ("replay missing.dat", "missing.dat"),
        ("replay baskets.dat --rate 0", "--rate"),
        ("replay baskets.dat --pack 0", "--pack"),
        ("replay baskets.dat --topic a/b", "cannot name a topic"),
        ("granulate --granule-topic transactions", "different names"),
        ("granulate --bootstrap-servers kafka:port", "HOST:PORT"),
        ("granulate --timezone Mars/Olympus", "--timezone"),
        ("worker --interval 0", "--interval"),
        ("worker --retention 90", "--retention needs a unit"),
        ("worker --metrics-port 0", "--metrics-port"),
        ("granulate --log-format xml", "--log-format"),
        ("granulate --client-config missing.properties", "cannot read the --client-config file"),
        ("topics --partitions 4", "need --create"),
        ("prune", "either --before or --older-than"),
        ("prune --before 2026-01-01 --older-than 1d", "either --before or --older-than"),
        ("prune --before 01/02/2026", "--before must be a time"),
        ("prune --before 0001-01-01 --timezone Asia/Tokyo", "--before must be a time"),
        ("prune --older-than 90", "--older-than needs a unit"),
        ("prune --older-than 90d", "no store at fifg.db"),
    ],
)
def test_a_bad_call_gives_one_line_and_changes_nothing(fifg, fimi, tmp_path, monkeypatch, nobody, call, cause):
    monkeypatch.setenv("FIFG_BOOTSTRAP_SERVERS", nobody)
    files = {fimi(["tea jam"]), fimi(["tea"], "sales.csv")}
    assert fifg(*call.split()).failed(2, cause)
    assert set(tmp_path.iterdir()) == files


@pytest.fixture
def nobody():
    """An address of our own at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_an_unreachable_broker_gives_one_line(fimi, spawn, nobody, tmp_path):
    calls = [["replay", fimi(["tea"])], ["granulate"], ["granulate", "--drain"], ["worker"], ["worker", "--drain"]]
    with socket.create_server(("127.0.0.1", 0)) as mute:
        addresses = (nobody, f"127.0.0.1:{mute.getsockname()[1]}")
        started = {
            spawn(*call, "--bootstrap-servers", address, stdout=subprocess.PIPE): address
            for call in calls
            for address in addresses
        }
        for running, address in started.items():
            assert (running.wait(60), running.stdout.read()) == (1, b"")
            assert running.log.read_text() == f"fifg: no Kafka broker answers at {address}\n"
    assert not (tmp_path / "fifg.db").exists()
