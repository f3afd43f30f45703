"""Reads the documents in the current folder with other people's parsers: judge.py NAME."""

import json
import math
import sys
from pathlib import Path


def read(name):
    return Path(name).read_bytes().decode()


def series():
    from prometheus_client.openmetrics.parser import text_string_to_metric_families as strict
    from prometheus_client.parser import text_string_to_metric_families as classic

    def samples(families):
        return {
            (sample.name, tuple(sorted(sample.labels.items()))): repr(float(sample.value))
            for family in families
            for sample in family.samples
        }

    one, other = samples(classic(read("text"))), samples(strict(read("openmetrics")))
    assert one.keys() == other.keys(), one.keys() ^ other.keys()
    for key in one:
        assert key[0].startswith(("process_", "tokio_")) or one[key] == other[key], key
    assert one["old_orders_total", (("shop_name", read("awkward")),)] == "3.0"
    assert one["new_level", (("of", "nan"),)] == "nan"


def otlp():
    from google.protobuf.json_format import Parse
    from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

    (export,) = Parse(read("metrics.json"), ExportMetricsServiceRequest()).resource_metrics
    assert "service.name" in [attribute.key for attribute in export.resource.attributes]
    metrics = {metric.name: metric for metric in export.scope_metrics[0].metrics}

    least, most, nan = (point.as_double for point in metrics["new_level"].gauge.data_points)
    assert (least, most) == (-math.inf, math.inf) and math.isnan(nan)
    sent = metrics["otel.sent"]
    assert (sent.unit, sent.sum.is_monotonic, sent.sum.aggregation_temporality) == ("By", True, 2)
    (point,) = sent.sum.data_points
    attributes = {attribute.key: attribute.value for attribute in point.attributes}
    assert (point.as_int, attributes["port"].int_value) == (6, 25)
    assert attributes["peer.name"].string_value == read("awkward")
    assert 0 < point.start_time_unix_nano <= point.time_unix_nano
    (point,) = metrics["new.size"].histogram.data_points
    assert (point.explicit_bounds, point.bucket_counts, point.count) == ([1e-5, 1, 1e6], [0, 1, 1, 1], 3)
    assert metrics["http.server.request.duration"].histogram.data_points[0].count == 1


def yaml():
    from yaml import safe_load

    def steady(value):
        """Two scrapes differ in their times, and in what the process has used."""
        if isinstance(value, list):
            return [steady(item) for item in value]
        if not isinstance(value, dict):
            return value
        if str(value.get("name")).startswith(("process_", "tokio_")):
            return value["name"]
        return {key: type(item) if key == "timeUnixNano" else steady(item) for key, item in value.items()}

    documents = list(Path().glob("*.yaml"))
    assert len(documents) == 6
    for document in documents:
        ours, theirs = json.loads(read(document.with_suffix(".json"))), safe_load(read(document))
        assert steady(ours) == steady(theirs), (ours, theirs)


{"series": series, "otlp": otlp, "yaml": yaml}[sys.argv[1]]()
