"""Tell the programs in a sandbox how to reach its proxy. No I/O."""

from collections.abc import Collection, Mapping

from ... import domains

PROXY_PORT = 61080
_FIRST_UNPRIVILEGED_PORT = 1024
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
# Maven 3.9 and 4 ignore Java's proxy properties unless told to read them.
_MAVEN_SWITCHES = ("aether.connector.http.useSystemProperties", "aether.transport.apache.useSystemProperties")


def forwarded_ports(listed: Collection[str]) -> dict[int, str]:
    """The listed ports of the host's loopback that also open on the sandbox's own, each with its host.

    Go never asks a proxy for localhost, and a database client asks none at all.
    """
    return {
        port: host
        for host, port in map(domains.split, listed)
        if host in ("localhost", "127.0.0.1") and port and _FIRST_UNPRIVILEGED_PORT <= port != PROXY_PORT
    }


def variables(listed: Collection[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """The variables that were chosen for a command, and those that lead it to the proxy."""
    own = _own_loopback(listed)
    proxies = dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{PROXY_PORT}") | {"no_proxy": ",".join(own)}
    properties = {
        **dict.fromkeys(("http.proxyHost", "https.proxyHost"), "127.0.0.1"),
        **dict.fromkeys(("http.proxyPort", "https.proxyPort"), str(PROXY_PORT)),
        "http.nonProxyHosts": "|".join(f"[{host}]" if ":" in host else host for host in own),
        **dict.fromkeys(_MAVEN_SWITCHES, "true"),
    }
    java = [f"-D{name}={value}" for name, value in properties.items()]
    return {
        **proxies,
        **{name.upper(): value for name, value in proxies.items()},
        "NODE_USE_ENV_PROXY": "1",
        **chosen,
        "JAVA_TOOL_OPTIONS": " ".join([*java, chosen.get("JAVA_TOOL_OPTIONS", "")]).strip(),
    }


def _own_loopback(listed: Collection[str]) -> list[str]:
    """Loopback means the sandbox's own, unless only the proxy can lead to what is listed of the host's."""
    forwarded = forwarded_ports(listed)
    hosts = [host for host, port in map(domains.split, listed) if port not in forwarded]
    return [host for host in domains.LOOPBACK if not domains.covers(hosts, host)]
