apiVersion: v1
kind: ServiceAccount
metadata:
  name: weir-controller
---
# Server-side apply needs both create and patch.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weir-controller
rules:
  - apiGroups: [weir.dev]
    resources: [bufferservices]
    verbs: [list, watch]
  - apiGroups: [weir.dev]
    resources: [pipelines]
    verbs: [list, watch, patch]  # for the finalizer
  - apiGroups: [weir.dev]
    resources: [vertices]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [weir.dev]
    resources: [bufferservices/status, pipelines/status, vertices/status]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # It reads the logins that BufferServices name, and makes passwords.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: weir-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: weir-controller}
subjects:
  - {kind: ServiceAccount, name: weir-controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: weir-controller
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [weir-controller]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: weir-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: weir-controller}
subjects:
  - {kind: ServiceAccount, name: weir-controller}
---
# Whoever may view or edit a namespace's Deployments may do the same with its pipelines.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weir-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - apiGroups: [weir.dev]
    resources: [bufferservices, pipelines, vertices, vertices/scale]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weir-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
  - apiGroups: [weir.dev]
    resources: [bufferservices, pipelines]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [weir.dev]
    resources: [vertices/scale]
    verbs: [update, patch]
