apiVersion: v1
items:
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    annotations:
      kstar.run/record: '{"version":1,"holder":"runner@ci (pid 14059)","since":"2026-12-31T06:31:15Z","invocation":"W53XOVC7XK2L7FEPAVQB2QY4YB","script":"book.star","salt":"HTMNBISDSH4YRFFQDCTNPRZRSY","arguments":{"*words":"cd99cb5d","count":"f14ebbd6","name":"7d1ed3f8","tags":"44d6522e"},"steps":[{"name":"done","state":"unknown","reason":"undone","changed":true},{"name":"file","state":"unknown","reason":"undone","changed":true,"files":["absent-later.sql"]},{"name":"open","state":"open"},{"name":"inner","state":"unknown","reason":"undone","changed":true,"within":["item
        db-0"]},{"name":"item db-0","state":"unknown","reason":"undone","changed":true}],"values":{"kept":{"z":[1,2.0,null],"a":"first"}},"deferred":[{"function":"lambda","onFailure":true,"values":"90162ba9","latest":"d712b4a0","site":"book.star:17","source":"9f0e5019","finished":true},{"function":"lambda","values":"659d1159","site":"book.star:19","source":"9f0e5019"}],"ended":"success"}'
    creationTimestamp: "2026-12-31T06:31:15Z"
    labels:
      kstar.run/lock: "true"
    managedFields:
    - apiVersion: coordination.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:kstar.run/record: {}
          f:labels:
            .: {}
            f:kstar.run/lock: {}
        f:spec:
          f:holderIdentity: {}
          f:leaseDurationSeconds: {}
          f:renewTime: {}
      manager: kstar
      operation: Update
      time: "2026-12-31T06:31:18Z"
    name: in-deferred
    namespace: default
    resourceVersion: "40355"
    uid: 46a8a2fa-48f8-44dc-9b7e-f8f859729928
  spec:
    holderIdentity: 'runner@ci (pid 14059) #ZUXCCJRE'
    leaseDurationSeconds: 15
    renewTime: "2026-12-31T06:31:18.164716Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    annotations:
      kstar.run/record: '{"version":1,"holder":"runner@ci (pid 13772)","since":"2026-12-31T06:31:10Z","invocation":"CGRLFYX6PX4TB6N2RT24K3DYJU","script":"book.star","salt":"EMJGHTUQARZ3HKCJBAHQXAUOMG","arguments":{"*words":"95235ff8","count":"8d3a7fd1","name":"fe153aaf","tags":"6b5d5caf"},"steps":[{"name":"done","state":"done","changed":true},{"name":"file","state":"done","changed":true,"files":["absent-later.sql"]},{"name":"open","state":"open"},{"name":"inner","state":"done","changed":true,"within":["item
        db-0"]},{"name":"item db-0","state":"unknown","reason":"unfinished","changed":true}],"values":{"kept":{"z":[1,2.0,null],"a":"first"}},"deferred":[{"function":"lambda","onFailure":true,"values":"ea4a7a6c","latest":"d3964ab1","site":"book.star:17","source":"57e7d092"},{"function":"lambda","values":"15e1e984","site":"book.star:19","source":"57e7d092"},{"function":"lambda","values":"e805e3ca","steps":["item
        db-0"],"site":"book.star:9","source":"57e7d092","nested":true}]}'
    creationTimestamp: "2026-12-31T06:31:10Z"
    labels:
      kstar.run/lock: "true"
    managedFields:
    - apiVersion: coordination.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:kstar.run/record: {}
          f:labels:
            .: {}
            f:kstar.run/lock: {}
        f:spec:
          f:holderIdentity: {}
          f:leaseDurationSeconds: {}
          f:renewTime: {}
      manager: kstar
      operation: Update
      time: "2026-12-31T06:31:13Z"
    name: in-main
    namespace: default
    resourceVersion: "40231"
    uid: 67d41270-f9de-44d1-983b-1f9f3edcd016
  spec:
    holderIdentity: 'runner@ci (pid 13772) #PZ2EZ6KS'
    leaseDurationSeconds: 15
    renewTime: "2026-12-31T06:31:13.236702Z"
kind: List
metadata:
  resourceVersion: ""
