"""The Dockerfiles and Kubernetes manifests, against real schemas and a real server."""

import copy
import json
import os
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
import time
import tomllib
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import grpc
import pytest
import yaml
from grpc_health.v1 import health_pb2, health_pb2_grpc

from support.processes import output, serve, wordferry
from wordferry.v1 import model_pb2, model_pb2_grpc, translation_pb2, translation_pb2_grpc

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "server/deploy"
KUBERNETES = DEPLOY / "kubernetes"
DOCKERFILES = {"cpu": DEPLOY / "Dockerfile", "cuda": DEPLOY / "Dockerfile.cuda"}
COMPONENTS = sorted(folder.name for folder in (KUBERNETES / "components").iterdir())
OVERLAYS = ["overlays/plain", "overlays/istio"]
VARIANTS = [*OVERLAYS, *COMPONENTS, "istio+cuda+bundles+monitoring+autoscaling"]
BUILT_IN = {"v1": "api/v1", "apps/v1": "apis/apps/v1", "policy/v1": "apis/policy/v1"}

each_variant = pytest.mark.parametrize("variant", VARIANTS)
each_image = pytest.mark.parametrize("tag", DOCKERFILES)


def instructions(tag, keyword):
    text = DOCKERFILES[tag].read_text().replace("\\\n", " ")
    return re.findall(rf"^{keyword} (.*)", text, re.M)


def image_variables(tag):
    pairs = [pair for line in instructions(tag, "ENV") for pair in shlex.split(line)]
    return dict(pair.split("=", 1) for pair in pairs)


def container_of(objects):
    [container] = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
    return container


def pod_variables(objects):
    container = container_of(objects)
    listed = {variable["name"]: variable["value"] for variable in container["env"]}
    return image_variables(container["image"].removeprefix("wordferry:")) | listed


@pytest.fixture(scope="module")
def render(tmp_path_factory):
    """render(variant) gives the objects, by kind, of a folder or of components over the base."""

    @cache
    def build(variant):
        folder = KUBERNETES / variant
        if not folder.exists():
            folder = tmp_path_factory.mktemp("overlay").resolve()
            source = os.path.relpath(KUBERNETES, folder)
            components = [f"{source}/components/{name}" for name in variant.split("+")]
            overlay = {"resources": [f"{source}/base"], "components": components}
            (folder / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
        listed = list(yaml.safe_load_all(output("kustomize", "build", folder)))
        objects = {item["kind"]: item for item in listed}
        assert len(objects) == len(listed)
        return objects

    return lambda variant: copy.deepcopy(build(variant))


@pytest.fixture(scope="module")
def node_tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node") / "schemas"
    shutil.copytree(Path(__file__).parent / "schemas", folder)
    output("npm", "ci", "--prefix", folder, "--ignore-scripts", "--no-audit", "--loglevel=error")
    return folder


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A folder laid out as a Secret of type kubernetes.io/tls."""
    folder = tmp_path_factory.mktemp("certificate")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -days 1"
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *names], cwd=folder, check=True, capture_output=True)
    return folder


def free_ports(count):
    with ExitStack() as stack:
        listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        return [stack.enter_context(listener).getsockname()[1] for listener in listeners]


@contextmanager
def running(log, program, flags):
    command = [program, *(f"--{name}={value}" for name, value in flags.items())]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, explain=str):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.05)


@pytest.fixture(scope="module")
def api_server(tmp_path_factory, certificate):
    """api_server(object) is what a real kube-apiserver has against creating it, or None."""
    folder = tmp_path_factory.mktemp("cluster")
    clients, peers, port = free_ports(3)
    token = os.urandom(16).hex()
    (folder / "tokens").write_text(f"{token},tester,1\n")
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": f"http://127.0.0.1:{clients}",
        "advertise-client-urls": f"http://127.0.0.1:{clients}",
        "listen-peer-urls": f"http://127.0.0.1:{peers}",
        "initial-advertise-peer-urls": f"http://127.0.0.1:{peers}",
        "initial-cluster": f"default=http://127.0.0.1:{peers}",
    }
    flags = {
        "etcd-servers": f"http://127.0.0.1:{clients}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.0.0.0/24",
        "tls-cert-file": certificate / "tls.crt",
        "tls-private-key-file": certificate / "tls.key",
        "token-auth-file": folder / "tokens",
        "service-account-issuer": "test",
        "service-account-key-file": certificate / "tls.key",
        "service-account-signing-key-file": certificate / "tls.key",
        "disable-admission-plugins": "ServiceAccount",  # no controller makes the default account
    }
    trust = ssl.create_default_context(cafile=certificate / "tls.crt")
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def send(path, body=None):
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(f"https://127.0.0.1:{port}/{path}", data, headers)
        try:
            with urllib.request.urlopen(request, context=trust, timeout=60) as response:
                return response.headers["Warning"]
        except urllib.error.HTTPError as error:
            with error:
                return error.read().decode()

    def ready():
        assert process.poll() is None, log.read_text()
        with suppress(urllib.error.URLError):
            return send("readyz") is None

    def objection(item):
        path = BUILT_IN[item["apiVersion"]]
        if item["kind"] == "Namespace":
            item = item | {"metadata": item["metadata"] | {"name": "not-yet-made"}}
        else:
            path += f"/namespaces/{item['metadata']['namespace']}"
        return send(f"{path}/{item['kind'].lower()}s?dryRun=All&fieldValidation=Strict", item)

    log = folder / "api.log"
    with running(folder / "etcd.log", "etcd", etcd):
        wait_until(lambda: listens(clients), (folder / "etcd.log").read_text)
        with running(log, "kube-apiserver", flags) as process:
            wait_until(ready, log.read_text)
            labels = {"pod-security.kubernetes.io/warn": "restricted"}
            namespace = {"metadata": {"name": "wordferry", "labels": labels}}
            assert send("api/v1/namespaces", namespace) is None
            yield objection


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def schema_faults(node_tools):
    def check(resources):
        command = ["node", node_tools / "validate.js"]
        found = subprocess.check_output(command, input=json.dumps(resources), text=True)
        return [fault for faults in json.loads(found) for fault in faults]

    return check


def altered(item, old, new):
    assert old in json.dumps(item)
    return json.loads(json.dumps(item).replace(old, new))


@each_variant
def test_kubernetes_takes_the_built_in_objects_with_no_warning(render, api_server, variant):
    for item in render(variant).values():
        if item["apiVersion"] in BUILT_IN:
            assert api_server(item) is None


@pytest.mark.parametrize(
    ("old", "new", "objection"),
    [
        ("livenessProbe", "livelinessProbe", "unknown field"),
        ('"port": 50052', '"port": "grpc-health"', "cannot unmarshal string"),
        ('"mountPath": "/tmp", "name": "tmp"', '"mountPath": "/tmp", "name": "temp"', "Not found"),
        ('"runAsNonRoot": true', '"runAsNonRoot": false', "would violate PodSecurity"),
    ],
    ids=["misspelt", "type", "reference", "security"],
)
def test_kubernetes_objects_to_a_faulty_deployment(render, api_server, old, new, objection):
    assert objection in api_server(altered(render("base")["Deployment"], old, new))


def test_the_custom_resources_fit_their_schemas(render, schema_faults):
    objects = [item for variant in VARIANTS for item in render(variant).values()]
    custom = [item for item in objects if item["apiVersion"] not in BUILT_IN]
    assert len({item["kind"] for item in custom}) == 4
    assert schema_faults(custom) == []


@pytest.mark.parametrize(
    ("kind", "old", "new", "fault"),
    [
        ("DestinationRule", "consecutive5xxErrors", "consecutive5XXErrors", "unknown field"),
        ("DestinationRule", "LEAST_REQUEST", "LEAST_REQUESTS", "allowed values"),
        ("VirtualService", "retryOn", "retriesOn", "unknown field"),
        ("ScaledObject", "metricType", "metricsType", "unknown field"),
        ("ScaledObject", '"threshold": "8"', '"threshold": 8', "must be string"),
        ("PodMonitor", "interval", "period", "unknown field"),
    ],
    ids=["rule-field", "rule-value", "route-field", "scaler-field", "scaler-type", "monitor-field"],
)
def test_a_faulty_custom_resource_does_not(render, schema_faults, kind, old, new, fault):
    assert fault in schema_faults([altered(render("overlays/istio")[kind], old, new)])[0]


@each_variant
def test_ports_and_names_agree(render, variant):
    objects = render(variant)
    container, variables = container_of(objects), pod_variables(objects)
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert ports == {
        "grpc": int(variables["WORDFERRY_PORT"]),
        "grpc-health": int(variables["WORDFERRY_HEALTH_PORT"]),
        "http-metrics": int(variables["WORDFERRY_METRICS_PORT"]),
    }
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert container[probe]["grpc"]["port"] == ports["grpc-health"]

    pod, service = objects["Deployment"]["spec"]["template"]["metadata"], objects["Service"]
    [exposed] = service["spec"]["ports"]
    assert (exposed["targetPort"], exposed["appProtocol"]) == ("grpc", "grpc")
    assert service["spec"]["selector"].items() <= pod["labels"].items()
    for kind in objects.keys() & {"PodDisruptionBudget", "PodMonitor"}:
        assert objects[kind]["spec"]["selector"]["matchLabels"].items() <= pod["labels"].items()
    namespace = objects.pop("Namespace")["metadata"]["name"]
    assert {item["metadata"]["namespace"] for item in objects.values()} == {namespace}

    if monitor := objects.get("PodMonitor"):
        assert monitor["spec"]["podMetricsEndpoints"][0]["port"] == "http-metrics"
    if scaler := objects.get("ScaledObject"):
        assert scaler["spec"]["scaleTargetRef"]["name"] == objects["Deployment"]["metadata"]["name"]
        assert "replicas" not in objects["Deployment"]["spec"]
        for trigger in scaler["spec"]["triggers"]:
            assert f'namespace="{namespace}"' in trigger["metadata"]["query"]
    if routes := objects.get("VirtualService"):
        host = service["metadata"]["name"]
        assert routes["spec"]["hosts"] == [host] == [objects["DestinationRule"]["spec"]["host"]]
        [route] = routes["spec"]["http"][0]["route"]
        assert route["destination"] == {"host": host, "port": {"number": exposed["port"]}}
        bypassed = pod["annotations"]["traffic.sidecar.istio.io/excludeInboundPorts"]
        assert int(bypassed) == ports["http-metrics"]


@each_variant
def test_the_server_drains_before_its_sidecar_leaves_and_the_pod_is_killed(render, variant):
    objects = render(variant)
    pod, variables = objects["Deployment"]["spec"]["template"], pod_variables(objects)
    ends = [float(variables["WORDFERRY_DRAIN_DELAY"]) + float(variables["WORDFERRY_DRAIN_TIMEOUT"])]
    if "VirtualService" in objects:
        proxy = yaml.safe_load(pod["metadata"]["annotations"]["proxy.istio.io/config"])
        ends.append(float(proxy["terminationDrainDuration"].removesuffix("s")))
    ends.append(pod["spec"]["terminationGracePeriodSeconds"])
    assert ends == sorted(set(ends))
    assert float(variables["WORDFERRY_MAX_WAIT"]) < float(variables["WORDFERRY_DRAIN_TIMEOUT"])


def test_the_mesh_retries_overload_within_a_budget_and_never_ejects_for_it(render):
    objects = render("istio")
    assert "unavailable" in objects["VirtualService"]["spec"]["http"][0]["retries"]["retryOn"]
    policy = objects["DestinationRule"]["spec"]["trafficPolicy"]
    assert policy["retryBudget"]["percent"] >= 100 / objects["Deployment"]["spec"]["replicas"]
    outliers = policy["outlierDetection"]
    assert outliers["splitExternalLocalOriginErrors"]
    assert outliers["consecutive5xxErrors"] == outliers["consecutiveGatewayErrors"] == 0
    assert policy["loadBalancer"]["localityLbSetting"] == {"enabled": False}


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_documented_edits_give_a_gpu_pod_the_gpu_image(tmp_path, overlay):
    folder = shutil.copytree(KUBERNETES, tmp_path / "kubernetes") / overlay
    edits = re.findall(r"kustomize edit [^`\n]*", (ROOT / "docs/production.md").read_text())
    for edit in edits:
        subprocess.run(edit.replace("NAME", "cuda").split(), cwd=folder, check=True)
    assert "image: REGISTRY/wordferry:cuda\n" in output("kustomize", "build", folder)


def test_every_variable_is_one_that_the_server_reads(render):
    known = set(re.findall(r"WORDFERRY_\w+", wordferry("serve", "--help").stdout))
    used = {name for variant in VARIANTS for name in pod_variables(render(variant))}
    used |= set(re.findall(r"WORDFERRY_\w+", (ROOT / "docs/production.md").read_text()))
    assert {name for name in used if name.startswith("WORDFERRY")} <= known


@each_image
def test_the_dockerfile_passes_a_linter(node_tools, tag):
    assert output(node_tools / "node_modules/.bin/dockerfile-utils", "lint", DOCKERFILES[tag]) == ""


@each_image
def test_the_build_gets_all_that_the_wheel_needs(tag):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {"pyproject.toml", "constraints.txt", project["project"]["readme"]}
    needed |= {*project["project"]["license-files"]}
    needed |= {*project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]}
    copies = [line.split() for line in instructions(tag, "COPY") if "--from" not in line]
    assert {source for words in copies for source in words[:-1]} == needed
    assert set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)) == needed
    extras = re.findall(r'"\.\[(.*)\]"', DOCKERFILES[tag].read_text())
    assert extras == [tag, "cpu,export"]


def translate(channel):
    request = translation_pb2.TranslateRequest(text="Peter slept early.", target_language="de")
    stub = translation_pb2_grpc.TranslationServiceStub(channel)
    return stub.Translate(request, timeout=60).translation.text


@contextmanager
def container(root, variables):
    """The CPU image's command, with its paths under `root`, on free ports of loopback."""
    [entrypoint], [arguments] = instructions("cpu", "ENTRYPOINT"), instructions("cpu", "CMD")
    [program] = json.loads(entrypoint)  # a shell in between would keep SIGTERM to itself
    assert json.loads(arguments) == ["serve"]
    assert variables["WORDFERRY_HOST"] == "0.0.0.0"
    local = {
        name: "0" if name.endswith("_PORT") else re.sub("^/", f"{root}/", value)
        for name, value in variables.items()
        if name != "PATH"
    }
    local["WORDFERRY_HOST"] = "127.0.0.1"
    with serve(env=local, command=[Path(sys.executable).with_name(program)]) as server:
        yield server


@pytest.fixture
def image_root(t5_small, tmp_path):
    [exported] = re.findall(r"--out (\S+)", DOCKERFILES["cpu"].read_text())
    assert f"--from=exported {exported} {exported}" in instructions("cpu", "COPY")
    bundle = tmp_path / exported.lstrip("/")
    bundle.parent.mkdir()
    bundle.symlink_to(t5_small)
    return tmp_path


def test_the_image_serves_its_model_with_no_arguments(image_root):
    with (
        container(image_root, image_variables("cpu")) as server,
        grpc.insecure_channel(server.address) as channel,
    ):
        assert translate(channel) == "Peter schlief früh."


def project(folder, files):
    """Writes a ConfigMap or Secret as the kubelet does: a new folder, and one link to swap."""
    version = folder / f"..{time.monotonic_ns()}"
    version.mkdir(parents=True)
    for name, text in files.items():
        (version / name).write_text(text)
        with suppress(FileExistsError):
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").rename(folder / "..data")


def test_the_pod_answers_its_probes_follows_its_model_list_and_drains(
    render, image_root, certificate
):
    objects = render("tls")
    spec, variables = container_of(objects), pod_variables(objects)
    assert not spec.keys() & {"command", "args"}
    assert not any("subPath" in mount for mount in spec["volumeMounts"])
    mounts = {mount["name"]: image_root / mount["mountPath"][1:] for mount in spec["volumeMounts"]}
    volumes = objects["Deployment"]["spec"]["template"]["spec"]["volumes"]
    source = {"name": "model-list", "configMap": {"name": objects["ConfigMap"]["metadata"]["name"]}}
    assert source in volumes
    [(list_name, listed)] = objects["ConfigMap"]["data"].items()
    listed = re.sub("^/", f"{image_root}/", listed, flags=re.M)
    project(mounts["model-list"], {list_name: listed})
    project(mounts["tls"], {file.name: file.read_text() for file in certificate.iterdir()})
    trust = grpc.ssl_channel_credentials((certificate / "tls.crt").read_bytes())

    with container(image_root, variables) as server, ExitStack() as stack:
        health_address = re.search(r"Health probes on ([\d.]+:\d+)", server.log.read_text())[1]
        health = health_pb2_grpc.HealthStub(
            stack.enter_context(grpc.insecure_channel(health_address))
        )
        channel = stack.enter_context(grpc.secure_channel(server.address, trust))

        def passes(probe):
            request = health_pb2.HealthCheckRequest(service=spec[probe]["grpc"]["service"])
            answer = health.Check(request, timeout=spec[probe]["timeoutSeconds"])
            return answer.status == answer.SERVING

        def model_names():
            answer = model_pb2_grpc.ModelServiceStub(channel).ListModels(
                model_pb2.ListModelsRequest()
            )
            return [model.name for model in answer.models]

        assert all(map(passes, ["startupProbe", "readinessProbe", "livenessProbe"]))
        assert translate(channel) == "Peter schlief früh."

        project(mounts["model-list"], {list_name: re.sub("^/", "renamed = /", listed, flags=re.M)})
        wait_until(lambda: model_names() == ["renamed"], server.log.read_text)

        server.process.terminate()
        wait_until(lambda: not passes("readinessProbe"))
        assert passes("livenessProbe")
        assert translate(channel) == "Peter schlief früh."
        grace = objects["Deployment"]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"]
        assert server.process.wait(grace) == 0
        assert all(json.loads(line) for line in server.log.read_text().splitlines())
