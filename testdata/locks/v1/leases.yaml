apiVersion: v1
items:
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    annotations:
      kstar.run/record: '{"version":1,"holder":"runner@ci (pid 20354)","since":"2026-12-31T10:08:12Z","invocation":"JAEVJDBS6Z5VU7UQVT7ISK7XQB","script":"book.star","salt":"Y7YHXEVMTFKFSE7MAW6PPU2JTX","arguments":{"*words":"baab0e74","count":"001d04fb","name":"ae900d8f","tags":"0d5112cb"},"steps":[{"name":"done","state":"unknown","reason":"undone","changed":true},{"name":"file","state":"unknown","reason":"undone","changed":true,"files":["absent-later.sql"]},{"name":"open","state":"open"},{"name":"inner","state":"unknown","reason":"undone","changed":true,"within":["item
        db-0"]},{"name":"item db-0","state":"unknown","reason":"undone","changed":true}],"values":{"kept":{"z":[1,2.0,null],"a":"first"}},"deferred":[{"function":"lambda","onFailure":true,"values":"3c5bf1a3","latest":"1ce5ab8c","recurs":true,"site":"book.star:17","source":"eb79104e","finished":true},{"function":"lambda","values":"d1296b1d","site":"book.star:19","source":"eb79104e"}],"ended":"success"}'
    creationTimestamp: "2026-12-31T10:08:12Z"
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
      time: "2026-12-31T10:08:15Z"
    name: in-deferred
    namespace: default
    resourceVersion: "698"
    uid: 29368497-4f05-4321-ba9e-b9526b03e178
  spec:
    holderIdentity: 'runner@ci (pid 20354) #GC2DHAME'
    leaseDurationSeconds: 15
    renewTime: "2026-12-31T10:08:15.311023Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    annotations:
      kstar.run/record: '{"version":1,"holder":"runner@ci (pid 20200)","since":"2026-12-31T10:08:08Z","invocation":"7FO72ZDQBVZ3XPGRGDYDGEY5CH","script":"book.star","salt":"VVWD4RP75SUSHIDIBTA3EOQOAX","arguments":{"*words":"5bf11a8c","count":"c25e8f84","name":"10dc2218","tags":"a621c5cd"},"steps":[{"name":"done","state":"done","changed":true},{"name":"file","state":"done","changed":true,"files":["absent-later.sql"]},{"name":"open","state":"open"},{"name":"inner","state":"done","changed":true,"within":["item
        db-0"]},{"name":"item db-0","state":"unknown","reason":"unfinished","changed":true}],"values":{"kept":{"z":[1,2.0,null],"a":"first"}},"deferred":[{"function":"lambda","onFailure":true,"values":"7cae7ec4","latest":"3006edae","recurs":true,"site":"book.star:17","source":"6a4dd14c"},{"function":"lambda","values":"4575a4b6","site":"book.star:19","source":"6a4dd14c"},{"function":"lambda","values":"a1cb7714","steps":["item
        db-0"],"item":"9156bc73","site":"book.star:9","source":"6a4dd14c"}]}'
    creationTimestamp: "2026-12-31T10:08:08Z"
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
      time: "2026-12-31T10:08:11Z"
    name: in-main
    namespace: default
    resourceVersion: "678"
    uid: 4bafeb38-11e9-42ad-b288-709d38ae93a1
  spec:
    holderIdentity: 'runner@ci (pid 20200) #WA6HXJJ5'
    leaseDurationSeconds: 15
    renewTime: "2026-12-31T10:08:11.386982Z"
kind: List
metadata:
  resourceVersion: ""
