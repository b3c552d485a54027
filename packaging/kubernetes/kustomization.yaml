# kubectl apply -k packaging/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: weir-system
resources:
  - buffer-service.crd.yaml
  - pipeline.crd.yaml
  - vertex.crd.yaml
  - rbac.yaml
  - controller.yaml
configurations:
  - image-fields.yaml
# Name the image that you have built from the Containerfile here.
images:
  - name: weir
    newName: localhost/weir
    newTag: 0.1.0
