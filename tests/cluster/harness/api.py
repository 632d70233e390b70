"""A small Kubernetes client. Objects are dicts, and kinds are named as in manifests."""

import http.client
import json
import select
import ssl
import threading
import weakref
from urllib.parse import urlencode

from .objects import KUBEFLOW, name, namespace

KUEUE = "kueue.x-k8s.io/v1beta2"
# Kinds by API version. A leading "/" marks a kind that has no namespace.
_KINDS = {
    "v1": "Pod ConfigMap Secret Service ServiceAccount LimitRange ResourceQuota /Namespace /Node",
    "apps/v1": "StatefulSet Deployment",
    "batch/v1": "Job",
    "policy/v1": "PodDisruptionBudget",
    "events.k8s.io/v1": "Event",
    "coordination.k8s.io/v1": "Lease",
    "networking.k8s.io/v1": "NetworkPolicy",
    "node.k8s.io/v1": "/RuntimeClass",
    "scheduling.k8s.io/v1": "/PriorityClass",
    "apiextensions.k8s.io/v1": "/CustomResourceDefinition",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding /ClusterRole /ClusterRoleBinding",
    "authorization.k8s.io/v1": "/SubjectAccessReview",
    "admissionregistration.k8s.io/v1": "/MutatingWebhookConfiguration /ValidatingWebhookConfiguration "
    "/ValidatingAdmissionPolicy /ValidatingAdmissionPolicyBinding",
    "admissionregistration.k8s.io/v1beta1": "/MutatingAdmissionPolicy /MutatingAdmissionPolicyBinding",
    "spark.apache.org/v1": "SparkApplication SparkCluster",
    # A kind that two groups have goes by its name with the second group.
    "sparkoperator.k8s.io/v1beta2": f"{KUBEFLOW} ScheduledSparkApplication",
    "sparkoperator.k8s.io/v1alpha1": "SparkConnect",
    KUEUE: "Workload LocalQueue /ClusterQueue /Cohort /ResourceFlavor /WorkloadPriorityClass /AdmissionCheck "
    "/Topology /ProvisioningRequestConfig",
}
API_VERSIONS = {kind.lstrip("/"): group for group, kinds in _KINDS.items() for kind in kinds.split()}
CLUSTER_SCOPED = {kind[1:] for kinds in _KINDS.values() for kind in kinds.split() if kind[0] == "/"}
_PATCH_TYPES = {
    "merge": "merge-patch+json",
    "json": "json-patch+json",
    "strategic": "strategic-merge-patch+json",
    "apply": "apply-patch+yaml",
}
# What a call raises while the API server is away.
UNREACHABLE = (OSError, http.client.HTTPException)


class ApiError(Exception):
    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message


def path(kind, in_namespace=None, object_name=None, subresource=None, api_version=None):
    api_version = api_version or API_VERSIONS[kind]
    plural = kind.partition(".")[0].lower()
    plural = plural[:-1] + "ies" if plural.endswith("y") else plural + ("es" if plural.endswith("s") else "s")
    scope = f"namespaces/{in_namespace}" if in_namespace and kind not in CLUSTER_SCOPED else None
    parts = ["api" if api_version == "v1" else "apis", api_version, scope, plural, object_name, subresource]
    return "/" + "/".join(filter(None, parts))


def _path_of(obj, subresource=None):
    return path(obj["kind"], namespace(obj), name(obj), subresource, obj.get("apiVersion"))


class Api:
    """Safe to share between threads: each has its own connection."""

    def __init__(self, port, ca_file, token, headers=None):
        self.port = port
        self.ca_file = ca_file
        self.token = token
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": "harness", **(headers or {})}
        self._tls = ssl.create_default_context(cafile=ca_file)
        self._local = threading.local()

    def as_user(self, user):
        return Api(self.port, self.ca_file, self.token, {"Impersonate-User": user})

    @property
    def warnings(self):
        """The admission warnings of this thread's last call."""
        return self._local.warnings

    def connect(self, timeout=60):
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=timeout)

    def send(self, connection, method, url, body=None, content_type="json", **query):
        query = urlencode({key: value for key, value in query.items() if value is not None})
        headers = {**self._headers, "Content-Type": f"application/{content_type}"}
        connection.request(method, f"{url}?{query}", None if body is None else json.dumps(body).encode(), headers)
        return connection.getresponse()

    def _connection(self):
        if not hasattr(self._local, "connection"):
            self._local.connection = self.connect()
            weakref.finalize(threading.current_thread(), self._local.connection.close)
        connection = self._local.connection
        # An idle connection turns readable when the server has closed it.
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()
        return connection

    def call(self, method, url, body=None, content_type="json", **query):
        connection = self._connection()
        try:
            response = self.send(connection, method, url, body, content_type, **query)
            text = response.read().decode()
        except BaseException:
            connection.close()
            raise
        self._local.warnings = [
            json.loads(header.split(" ", 2)[2]) for header in response.headers.get_all("Warning", [])
        ]
        result = json.loads(text) if "json" in response.getheader("Content-Type", "") else text
        if response.status >= 400:
            raise ApiError(response.status, result.get("message", text) if isinstance(result, dict) else text)
        return result

    def get(self, kind, object_name, in_namespace=None, api_version=None):
        """None if there is no such object."""
        try:
            return self.call("GET", path(kind, in_namespace, object_name, api_version=api_version))
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def refresh(self, obj):
        return self.get(obj["kind"], name(obj), namespace(obj), obj.get("apiVersion"))

    def list_with_version(self, kind, in_namespace=None, labels=None, fields=None):
        listing = self.call("GET", path(kind, in_namespace), labelSelector=labels, fieldSelector=fields)
        items = [{"apiVersion": API_VERSIONS[kind], "kind": kind, **item} for item in listing["items"]]
        return items, int(listing["metadata"]["resourceVersion"])

    def list(self, kind, in_namespace=None, labels=None, fields=None):
        return self.list_with_version(kind, in_namespace, labels, fields)[0]

    def create(self, obj, dry_run=False):
        """`apiVersion` may be left out."""
        obj = {"apiVersion": API_VERSIONS.get(obj["kind"]), **obj}
        url = path(obj["kind"], namespace(obj), api_version=obj["apiVersion"])
        return self.call("POST", url, obj, dryRun="All" if dry_run else None)

    def apply(self, obj):
        obj = {"apiVersion": API_VERSIONS.get(obj["kind"]), **obj}
        return self.call("PATCH", _path_of(obj), obj, _PATCH_TYPES["apply"], fieldManager="harness", force="true")

    def put(self, obj, subresource=None):
        return self.call("PUT", _path_of(obj, subresource), obj)

    def patch(self, obj, changes, subresource=None, how=None, dry_run=False):
        """A dict is a merge patch and a list a JSON patch, unless `how` is "strategic"."""
        content_type = _PATCH_TYPES[how or ("json" if isinstance(changes, list) else "merge")]
        return self.call("PATCH", _path_of(obj, subresource), changes, content_type, dryRun="All" if dry_run else None)

    def update(self, obj, change, subresource=None):
        """Reads the object, lets `change` edit it in place, and writes it, again on a conflict."""
        for tries_left in reversed(range(20)):
            current = self.call("GET", _path_of(obj))
            change(current)
            try:
                return self.put(current, subresource)
            except ApiError as error:
                if error.code != 409 or not tries_left:
                    raise
        return None

    def post(self, obj, subresource, body):
        return self.call("POST", _path_of(obj, subresource), body)

    def delete(self, obj, grace=None, propagation="Background"):
        """Deletes this very object. None if it was gone already."""
        options = {"propagationPolicy": propagation, "gracePeriodSeconds": grace}
        if "uid" in obj["metadata"]:
            options["preconditions"] = {"uid": obj["metadata"]["uid"]}
        try:
            return self.call("DELETE", _path_of(obj), options)
        except ApiError as error:
            if error.code not in (404, 409):
                raise
            return None

    def token_for(self, in_namespace, service_account):
        request = {"spec": {"expirationSeconds": 365 * 24 * 3600}}
        url = path("ServiceAccount", in_namespace, service_account, "token")
        return self.call("POST", url, request)["status"]["token"]
