{{- /* A template, since Helm never upgrades what is under crds/. Its annotation keeps it through an uninstall. */ -}}
{{ .Files.Get "files/crd.yaml" }}
