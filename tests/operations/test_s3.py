"""MinIO through s3a, as a user whose rights end at one prefix."""

import json
import os
from types import SimpleNamespace

import pandas as pd
import pytest
from pyarrow import fs

from tests.operations import support
from tests.operations.support import AS_OF, assert_same_scores, run

pytestmark = pytest.mark.heavy

SECRET = "only-for-this-test"
POLICY = {
    "Version": "2012-10-17",
    "Statement": [
        {
            "Effect": "Allow",
            "Action": ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"],
            "Resource": ["arn:aws:s3:::lake/team/*"],
        },
        {
            "Effect": "Allow",
            "Action": ["s3:ListBucket"],
            "Resource": ["arn:aws:s3:::lake"],
            "Condition": {"StringLike": {"s3:prefix": ["team/*"]}},
        },
    ],
}


@pytest.fixture(scope="module")
def s3(term, spark35, tmp_path_factory):
    folder, programs = tmp_path_factory.mktemp("s3"), support.tool("minio") / "bin"
    address, log = f"127.0.0.1:{support.free_port()}", folder / "log"
    minio_environment = support.environment(
        MINIO_ROOT_USER="owner",
        MINIO_ROOT_PASSWORD=SECRET,
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
        MINIO_CALLHOME_ENABLE="off",
        MC_UPDATE="off",
        MC_CONFIG_DIR=folder / "mc",
        MC_HOST_here=f"http://owner:{SECRET}@{address}",
    )
    serve = [
        programs / "minio",
        "server",
        "--address",
        address,
        "--certs-dir",
        folder / "certs",
        folder / "data",
    ]
    with support.started(serve, log, minio_environment) as server:
        support.wait_for(lambda: "API:" in log.read_text(), server, log)
        (folder / "policy.json").write_text(json.dumps(POLICY))
        for words in (
            ["ready", "here"],
            ["mb", "here/lake"],
            ["cp", "--recursive", f"{term.folder}/", "here/lake/team/"],
            ["admin", "user", "add", "here", "team", SECRET],
            ["admin", "policy", "create", "here", "team", folder / "policy.json"],
            ["admin", "policy", "attach", "here", "team", "--user", "team"],
        ):
            run([programs / "mc", *words], env=minio_environment)

        settings = {
            "endpoint": f"http://{address}",
            "endpoint.region": "us-east-1",
            "path.style.access": "true",
            "aws.credentials.provider": "com.amazonaws.auth.EnvironmentVariableCredentialsProvider",
        }
        lines = [f"spark.hadoop.fs.s3a.{name} {value}" for name, value in settings.items()]
        lines += [
            f"spark.driver.extraClassPath {os.pathsep.join(support.jars('s3'))}",
            "spark.sql.shuffle.partitions 2",
        ]
        (folder / "spark-defaults.conf").write_text("\n".join(lines))
        env = support.checkout_environment(
            SPARK_CONF_DIR=folder,
            AWS_ACCESS_KEY_ID="team",
            AWS_SECRET_ACCESS_KEY=SECRET,
            AWS_REGION="us-east-1",
            AWS_ENDPOINT_URL=f"http://{address}",
            AWS_EC2_METADATA_DISABLED="true",
        )

        def idisc(command, *options, status=0):
            return run(
                [spark35, "-m", "idisc_spark", command, "s3a://lake/team/config.toml", *options],
                status,
                env,
                cwd=folder,
            )

        files = fs.S3FileSystem(
            access_key="owner",
            secret_key=SECRET,
            region="us-east-1",
            scheme="http",
            endpoint_override=address,
        )
        yield SimpleNamespace(idisc=idisc, files=files)


@pytest.fixture(autouse=True, scope="module")
def _no_instance_metadata():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


def test_a_fit_and_two_runs_give_the_local_scores(term, s3):
    s3.idisc("fit", "--model=s3a://lake/team/fitted")
    job = ["score", "--out=s3a://lake/team/scores", f"--as-of={AS_OF}"]
    s3.idisc(*job, "--model=s3a://lake/team/fitted")
    assert_same_scores(pd.read_parquet("lake/team/scores", filesystem=s3.files), term.scores, 1e-5)

    s3.files.open_output_stream(f"lake/team/scores/as_of={AS_OF}_$folder$").close()
    s3.idisc(*job, "--model=s3a://lake/team/model")
    assert_same_scores(pd.read_parquet(f"lake/team/scores/as_of={AS_OF}", filesystem=s3.files), term.scores)
    assert s3.files.get_file_info(fs.FileSelector("lake/team/scores/_staging", allow_not_found=True)) == []


def test_a_place_outside_the_prefix_is_refused_before_spark_starts(s3):
    message = s3.idisc("fit", "--model=s3a://lake/others/model", status=2).stderr
    assert message.startswith("idisc: Cannot")
    assert "ACCESS_DENIED" in message
