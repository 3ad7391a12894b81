"""Runs the commands of doctor's findings in a Lab, and checks that they cure and do no harm.

    seen = lab.doctor()
    cure(lab, seen, {("no-port", "service-port-missing"): hook.write})
"""

import json

from support.system import wait_until


def run_commands(lab, *findings):
    """Runs every command of the findings in order, as a script would. Each must succeed."""
    for finding in findings:
        for command in finding["commands"]:
            lab.paste(command)


def _faults(seen):
    return {(finding["configuration"], finding["webhook"], finding["id"]): finding
            for finding in seen.json["findings"]}


def assert_no_worse(before, after):
    """No finding is new, and no warning has become an error."""
    old = _faults(before)
    worse = [finding for key, finding in _faults(after).items() if key not in old
             or (old[key]["severity"], finding["severity"]) == ("warning", "error")]
    assert not worse, json.dumps(worse, indent=1)


def cure(lab, seen, scenes, flags=(), everything=False, then=lambda: None):
    """Cures several faults, runs doctor once more with `flags`, and returns that Diagnosis.

    `scenes` maps (configuration, id) to a function that makes the request which the fault breaks,
    and returns a Reply or a bool. It is None for a fault that breaks no request yet. With
    `everything`, the commands of all the findings are run, and not only those of the scenes.
    `then` does what controllers would do after the commands, such as Webhook.publish.
    """
    def succeeds(request):
        outcome = request()
        return getattr(outcome, "ok", outcome)

    chosen = [finding for finding in seen.json["findings"]
              if (finding["configuration"], finding["id"]) in scenes]
    curable = {(finding["configuration"], finding["id"]) for finding in chosen
               if finding["commands"]}
    assert curable == set(scenes), f"no command for {set(scenes) - curable}"
    requests = {scene: request for scene, request in scenes.items() if request}
    assert not [scene for scene, request in requests.items() if succeeds(request)]
    run_commands(lab, *(seen.json["findings"] if everything else chosen))
    then()
    for scene, request in requests.items():
        wait_until(lambda: succeeds(request), f"the request of {scene} to succeed")
    after = lab.doctor(*flags)
    left = [after.finding(name, fault) for name, fault in scenes if fault in after.ids(name, None)]
    assert not left, json.dumps(left, indent=1)
    assert_no_worse(seen, after)
    return after
