"""Validates the output of `wiring ecs` against the service models that come with botocore.

It makes no client, so nothing is contacted.
"""

import json
import sys

from botocore.loaders import Loader
from botocore.model import ServiceModel
from botocore.validate import validate_parameters

with open(sys.argv[1], encoding="utf-8") as file:
    settings = json.load(file)

container = {"name": "app", "image": "app", **settings.pop("containerDefinition")}
group = {"TargetGroupArn": "arn"}
calls = [
    ("ecs", "RegisterTaskDefinition", {"family": "app", "containerDefinitions": [container]}),
    ("ecs", "CreateService", {"serviceName": "app", **settings.pop("service")}),
    ("elbv2", "ModifyTargetGroup", {**group, **settings.pop("targetGroup")}),
    ("elbv2", "ModifyTargetGroupAttributes", {**group, **settings.pop("targetGroupAttributes")}),
    ("elbv2", "CreateRule", {"ListenerArn": "arn", "Priority": 1, **settings.pop("listenerRule")}),
]
assert not settings, f"no call takes {list(settings)}"

loader = Loader([Loader.BUILTIN_DATA_PATH], include_default_search_paths=False)
for service, operation, parameters in calls:
    model = ServiceModel(loader.load_service_model(service, "service-2"))
    validate_parameters(parameters, model.operation_model(operation).input_shape)
print(len(calls), "calls are valid")
