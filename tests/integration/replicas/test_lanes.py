"""A job that waits for a remote server or for the verifier holds back only those of its lane."""

from tests.e2e.jobs import ended, job_of, submit
from tests.e2e.models import GELU
from tests.e2e.peer import reply, running_peer, silence
from tests.e2e.service import wait_until
from tests.e2e.verifying import ENDLESS, PYTHON, running_verifier


def test_each_lane_is_claimed_apart(cluster):
    with running_peer() as peer:
        replica = cluster.start("--workers=1", f"--allowed-origins={peer.url}", *PYTHON)

        def submit_url(url, **fields):
            parts = {name: (None, value) for name, value in (fields | {"model_url": url}).items()}
            return replica.request("POST", "/jobs", files=parts).json()["id"]

        def states(*ids):
            return [job_of(replica, job_id)["state"] for job_id in ids]

        def cancel(job_id):
            assert replica.request("DELETE", f"/jobs/{job_id}").json()["state"] == "cancelled"

        fetching = submit_url(peer.at("/silent", silence))
        wait_until(lambda: peer.heard)
        # With an origin it is remote, whatever its options.
        remote = submit_url(peer.at("/model", reply(body=GELU)), verify="true")
        verifying = submit(replica, ENDLESS, verify="true")
        running_verifier(replica.data_dir)
        verified = submit(replica, verify="true")

        assert ended(replica, submit(replica))["state"] == "succeeded"
        lookalike = submit(replica, passes="float16", float16_keep='x"verify":true')
        assert ended(replica, lookalike)["state"] == "succeeded"
        assert states(fetching, verifying) == ["running"] * 2
        assert states(remote, verified) == ["queued"] * 2

        cancel(verifying)
        assert ended(replica, verified)["state"] == "succeeded"
        assert states(fetching, remote) == ["running", "queued"]
        cancel(fetching)
        assert ended(replica, remote)["state"] == "succeeded"
