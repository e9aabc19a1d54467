apiVersion: v1
kind: ServiceAccount
metadata: {name: troika}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: troika}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, create, delete, deletecollection]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: troika}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: troika}
subjects: [{kind: ServiceAccount, name: troika}]
