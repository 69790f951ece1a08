# A run that has downloaded one file, and another at its second call.
apiVersion: sim.kstar.run/v1
kind: Recording
spec: {version: 1}
---
apiVersion: v1
kind: Pod
metadata: {name: p}
spec: {containers: [{name: main, image: busybox}]}
---
apiVersion: sim.kstar.run/v1
kind: Command
spec: {pod: p, container: main, transfer: download, path: /whole, stdout: "file 644 9 8\nall of it"}
---
apiVersion: sim.kstar.run/v1
kind: Command
spec: {pod: p, container: main, transfer: download, path: /cut, stdout: "file 644 9 8\nall", end: lost}
---
apiVersion: sim.kstar.run/v1
kind: Command
spec: {pod: p, container: main, transfer: download, path: /cut, stdout: "file 644 9 8\nall of it"}
