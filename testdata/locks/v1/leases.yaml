apiVersion: v1
items:
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    annotations:
      kstar.run/record: '{"version":1,"holder":"runner@ci (pid 29395)","since":"2026-12-31T09:52:13Z","invocation":"4BY52T2CP7GPUNIB6RERTWMJVJ","script":"book.star","salt":"HQEMRCDMP4BNUCWWNLL7PEBISQ","arguments":{"*words":"373d99a1","count":"cdcf3951","name":"4d4766eb","tags":"932447fc"},"steps":[{"name":"done","state":"unknown","reason":"undone","changed":true},{"name":"file","state":"unknown","reason":"undone","changed":true,"files":["absent-later.sql"]},{"name":"open","state":"open"},{"name":"inner","state":"unknown","reason":"undone","changed":true,"within":["item
        db-0"]},{"name":"item db-0","state":"unknown","reason":"undone","changed":true}],"values":{"kept":{"z":[1,2.0,null],"a":"first"}},"deferred":[{"function":"lambda","onFailure":true,"values":"598d75ef","latest":"12f5aec4","recurs":true,"site":"book.star:17","source":"c08508b4","finished":true},{"function":"lambda","values":"79454819","site":"book.star:19","source":"c08508b4"}],"ended":"success"}'
    creationTimestamp: "2026-12-31T09:52:13Z"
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
      time: "2026-12-31T09:52:16Z"
    name: in-deferred
    namespace: default
    resourceVersion: "280"
    uid: 76044a5e-dc38-4917-b0f8-1b57541bf3d3
  spec:
    holderIdentity: 'runner@ci (pid 29395) #DBQ3HJWI'
    leaseDurationSeconds: 15
    renewTime: "2026-12-31T09:52:16.553464Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    annotations:
      kstar.run/record: '{"version":1,"holder":"runner@ci (pid 29618)","since":"2026-12-31T09:52:21Z","invocation":"7H2KYRVK6VHL34USKWJAUHTZ72","script":"book.star","salt":"4JGFR3SNWKB6UVTLEJJYDK5FV7","arguments":{"*words":"a635ce01","count":"95b2a20a","name":"5da2d07b","tags":"2da6185f"},"steps":[{"name":"done","state":"done","changed":true},{"name":"file","state":"done","changed":true,"files":["absent-later.sql"]},{"name":"open","state":"open"},{"name":"inner","state":"done","changed":true,"within":["item
        db-0"]},{"name":"item db-0","state":"unknown","reason":"unfinished","changed":true}],"values":{"kept":{"z":[1,2.0,null],"a":"first"}},"deferred":[{"function":"lambda","onFailure":true,"values":"5eb9c78c","latest":"da9cbe79","recurs":true,"site":"book.star:17","source":"1c8cdd2d"},{"function":"lambda","values":"0d87e342","site":"book.star:19","source":"1c8cdd2d"},{"function":"lambda","values":"ddd31cd3","steps":["item
        db-0"],"item":"1ee32790","site":"book.star:9","source":"1c8cdd2d","nested":true}]}'
    creationTimestamp: "2026-12-31T09:52:21Z"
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
      time: "2026-12-31T09:52:24Z"
    name: in-main
    namespace: default
    resourceVersion: "298"
    uid: 2af31ad3-680e-4e59-80b4-1c970007424b
  spec:
    holderIdentity: 'runner@ci (pid 29618) #4BJXED7Y'
    leaseDurationSeconds: 15
    renewTime: "2026-12-31T09:52:24.664521Z"
kind: List
metadata:
  resourceVersion: ""
