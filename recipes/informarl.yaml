# The penalty baseline, with the task, networks and budget of defmarl.yaml. The paper tries 0.02, 0.1 and 0.5.
extends: defmarl.yaml
name: informarl
agent: {type: informarl, penalty: 0.1}
