"""The audit on what the real Seldon operator writes."""

from lab.processes import eventually
from tests.support.command import report_of, run
from tests.support.interop import binary
from tests.support.seldon import deployment, predictor, shadow, weights
from tests.support.seldon_operator import Operator

OPERATOR, pytestmark = binary("SERVEGATE_SELDON_OPERATOR")


def test_a_crashing_shadow_is_found_and_its_fix_works(real_cluster, controllers, kubelet):
    operator = Operator(real_cluster, controllers, OPERATOR)
    operator.run(ISTIO_ENABLED="true")

    def findings():
        result = run("audit", "--kubeconfig", real_cluster.kubeconfig, "-o", "json")
        return [(each["rule"], each["message"]) for each in report_of(result)["findings"]]

    def sized(*predictors):
        """Without `replicas`, an update would set off a known bug of the operator."""
        return deployment(*(found | {"replicas": 1} for found in predictors))

    model = sized(predictor("main", 50), predictor("b", 50), shadow("next", 30))
    real_cluster.apply(model)
    operator.await_ready(model)
    assert findings() == []

    kubelet.crashing.add("next")
    eventually(findings, "the shadow to be unready")
    rollback = [predictor("main", 100), predictor("b", 0)]
    real_cluster.apply(sized(*rollback, shadow("next", 30)))
    [(rule, message)] = findings()
    assert rule == "shadow-freezes-route"
    assert "Wanted: 'main' 100% with copies to 'next' 30%. Actual: 'b' 50%, 'main' 50%" in message

    real_cluster.apply(sized(*rollback))
    eventually(lambda: weights(operator.route_of(model)) == {"main": 100}, "the rollback")
    assert findings() == []
