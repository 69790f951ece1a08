apiVersion: v1
items:
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    annotations:
      kstar.run/record: '{"version":1,"holder":"runner@ci (pid 30712)","since":"2026-12-31T09:57:30Z","invocation":"RRYM2YYZ5W6MQO6J5MQNMBKBS7","script":"book.star","salt":"FABGTRHG573SXLBTGCUFEHAWA3","arguments":{"*words":"954d0584","count":"80bbcbd6","name":"a2ec7082","tags":"c67e3e7b"},"steps":[{"name":"done","state":"unknown","reason":"undone","changed":true},{"name":"file","state":"unknown","reason":"undone","changed":true,"files":["absent-later.sql"]},{"name":"open","state":"open"},{"name":"inner","state":"unknown","reason":"undone","changed":true,"within":["item
        db-0"]},{"name":"item db-0","state":"unknown","reason":"undone","changed":true}],"values":{"kept":{"z":[1,2.0,null],"a":"first"}},"deferred":[{"function":"lambda","onFailure":true,"values":"ea008102","latest":"a5cf4932","recurs":true,"site":"book.star:17","source":"aa3806aa","finished":true},{"function":"lambda","values":"f0eb1e8a","site":"book.star:19","source":"aa3806aa"}],"ended":"success"}'
    creationTimestamp: "2026-12-31T09:57:30Z"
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
      time: "2026-12-31T09:57:33Z"
    name: in-deferred
    namespace: default
    resourceVersion: "448"
    uid: 4fa7df0f-2146-4d47-8ae7-9cd189e0c858
  spec:
    holderIdentity: 'runner@ci (pid 30712) #ULUWXUN7'
    leaseDurationSeconds: 15
    renewTime: "2026-12-31T09:57:33.315963Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    annotations:
      kstar.run/record: '{"version":1,"holder":"runner@ci (pid 30555)","since":"2026-12-31T09:57:26Z","invocation":"7JASFK7CZQEORXDJZ6Z72ZO6KD","script":"book.star","salt":"KVH6TZJEXIYD3JZVFAYVUDJ4DZ","arguments":{"*words":"66553941","count":"9a4d6bbd","name":"7ad79ad3","tags":"002af10b"},"steps":[{"name":"done","state":"done","changed":true},{"name":"file","state":"done","changed":true,"files":["absent-later.sql"]},{"name":"open","state":"open"},{"name":"inner","state":"done","changed":true,"within":["item
        db-0"]},{"name":"item db-0","state":"unknown","reason":"unfinished","changed":true}],"values":{"kept":{"z":[1,2.0,null],"a":"first"}},"deferred":[{"function":"lambda","onFailure":true,"values":"40ac9a79","latest":"31a5fb1e","recurs":true,"site":"book.star:17","source":"5ecc175d"},{"function":"lambda","values":"7c01c4b4","site":"book.star:19","source":"5ecc175d"},{"function":"lambda","values":"7001293d","steps":["item
        db-0"],"item":"b46fddab","site":"book.star:9","source":"5ecc175d"}]}'
    creationTimestamp: "2026-12-31T09:57:26Z"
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
      time: "2026-12-31T09:57:29Z"
    name: in-main
    namespace: default
    resourceVersion: "427"
    uid: 1befd202-e756-4710-a16b-1b6fb3ea6a97
  spec:
    holderIdentity: 'runner@ci (pid 30555) #3JLO3E46'
    leaseDurationSeconds: 15
    renewTime: "2026-12-31T09:57:29.416806Z"
kind: List
metadata:
  resourceVersion: ""
