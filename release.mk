# How the binary is built, and what is released: tarballs, packages, the image, and
# `make install`. The Makefile includes this file. .promu.yml describes the same build.

VERSION := $(strip $(file <VERSION))
PLATFORMS := linux/amd64 linux/arm64 linux/armv7
# Installed side by side, since prometheus.yml names rules.yml by a relative path.
DATA_FILES := deploy/prometheus/prometheus.yml deploy/prometheus/rules.yml deploy/grafana/dashboard.json \
	deploy/systemd/user-sockets.conf
# The manual and what it links to. They keep their paths, so that the links work.
MANUAL_FILES := README.md CHANGELOG.md docs fixtures/README.md deploy/docker deploy/grafana/dashboard.json deploy/helm \
	deploy/kubernetes deploy/opentelemetry deploy/prometheus/kubernetes.yml deploy/prometheus/prometheus.yml \
	deploy/prometheus/rules.yml deploy/systemd
IMAGE := container_exporter
IMAGE_ARCHES := amd64 arm64
# Health checks that were written for cAdvisor's image call these.
BUSYBOX_APPLETS := sh wget nc grep pidof
BUILD_DIR := .build
DIST_DIR := dist
NFPM := go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
REPRODUCIBLE_TAR := tar --create --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),/etc,$(PREFIX)/etc)

# The date is the commit's, so that one commit always builds the same binary.
git = $(shell TZ=UTC git $(1) 2>/dev/null)
stamp = -X github.com/prometheus/common/version.$(1)=$(2)
BUILD_FLAGS := -trimpath -buildvcs=false
LDFLAGS = -s -w \
	$(call stamp,Version,$(VERSION)) \
	$(call stamp,Revision,$(call git,rev-parse HEAD)) \
	$(call stamp,Branch,$(call git,rev-parse --abbrev-ref HEAD)) \
	$(call stamp,BuildDate,$(call git,log -1 --format=%cd --date=format-local:%Y%m%d-%H:%M:%S))
GO_BUILD = CGO_ENABLED=0 go build $(BUILD_FLAGS) -ldflags "$(LDFLAGS)"

ARCHES := $(notdir $(PLATFORMS))
host_arch := $(patsubst arm,armv7,$(shell go env GOARCH 2>/dev/null))
installed_binary = $(DESTDIR)$(PREFIX)/bin/container_exporter
installed_unit = $(DESTDIR)$(PREFIX)/lib/systemd/system/container_exporter.service
installed_data = $(DESTDIR)$(PREFIX)/share/container_exporter
installed_manual = $(DESTDIR)$(PREFIX)/share/doc/container-exporter
installed_flags = $(DESTDIR)$(SYSCONFDIR)/default/container_exporter

# install_manual replaces the folder $(1), so that no page of an older version stays.
install_manual = rm -rf "$(1)" && for file in $$(find $(MANUAL_FILES) -type f); do install -D -m 644 $$file "$(1)/$$file" || exit; done

.PHONY: dist packages image image-archive install uninstall FORCE

dist: $(ARCHES:%=$(DIST_DIR)/container_exporter-$(VERSION).linux-%.tar.gz) ## Make a tarball for each platform, in dist/

packages: $(ARCHES:%=packages-%) ## Make a .deb and an .rpm for each platform, in dist/

image: $(BUILD_DIR)/image-$(host_arch) $(BUILD_DIR)/Dockerfile ## Build the Docker image without a registry, tagged container_exporter
	docker build --tag $(IMAGE) --tag $(IMAGE):$(VERSION) --build-arg VERSION=$(VERSION) --file $(BUILD_DIR)/Dockerfile $<

image-archive: $(IMAGE_ARCHES:%=$(BUILD_DIR)/image-%.tar) ## Make one OCI archive of the image for amd64 and arm64, in dist/
	rm -rf $(BUILD_DIR)/oci && mkdir -p $(DIST_DIR)
	go -C deploy/image run $(BUILD_FLAGS) . $(abspath $(BUILD_DIR))/oci $(VERSION) \
		$(foreach arch,$(IMAGE_ARCHES),$(arch)=$(abspath $(BUILD_DIR))/image-$(arch).tar)
	$(REPRODUCIBLE_TAR) --file $(DIST_DIR)/container_exporter-$(VERSION).oci.tar --directory $(BUILD_DIR)/oci oci-layout index.json blobs

install: container_exporter ## Install the binary, its unit, the rules, the dashboard and the manual under PREFIX (/usr/local)
	install -D -m 755 container_exporter "$(installed_binary)"
	install -D -m 644 deploy/systemd/container_exporter.service "$(installed_unit)"
	install -D -m 644 -t "$(installed_data)" $(DATA_FILES)
	$(call install_manual,$(installed_manual))
	sed -i -e 's|/usr/bin/container_exporter|$(PREFIX)/bin/container_exporter|' \
		-e 's|/etc/default/|$(SYSCONFDIR)/default/|g' "$(installed_unit)"
	test -e "$(installed_flags)" || install -D -m 644 deploy/systemd/container_exporter.default "$(installed_flags)"

uninstall: ## Remove what install put there, but for the file of flags
	rm -f "$(installed_binary)" "$(installed_unit)" $(foreach name,$(notdir $(DATA_FILES)),"$(installed_data)/$(name)")
	rm -rf "$(installed_manual)"

# Built only if it is out of date, so that `sudo make install` needs no Go after `make build`.
container_exporter: VERSION go.mod go.sum $(shell find . -mindepth 1 -name '.*' -prune -o -name '*.go' -print)
	$(GO_BUILD) -o $@ .

.PRECIOUS: $(BUILD_DIR)/linux-%/container_exporter $(BUILD_DIR)/busybox-%/busybox $(BUILD_DIR)/image-%
$(BUILD_DIR)/linux-%/container_exporter: FORCE
	GOOS=linux GOARCH=$(*:armv7=arm) GOARM=7 $(GO_BUILD) -o $@ .

$(BUILD_DIR)/busybox-%/busybox:
	$(if $(BUSYBOX_$*),install -D $(BUSYBOX_$*) $@,deploy/image/busybox $(*:armv7=armhf) $(@D))

# The image's root.
$(BUILD_DIR)/image-%: $(BUILD_DIR)/linux-%/container_exporter $(BUILD_DIR)/busybox-%/busybox
	rm -rf $@ && install -d $@/bin $@/usr/share/doc/busybox
	install $^ $@/bin
	find $(BUILD_DIR)/busybox-$* -name copyright -exec install -m 644 {} $@/usr/share/doc/busybox \;
	for applet in $(BUSYBOX_APPLETS); do ln -s busybox $@/bin/$$applet; done

# The Dockerfile's last stage, which here takes the image's root from the context. The classic
# builder cannot skip a stage, so those that need a registry are left out.
$(BUILD_DIR)/Dockerfile: Dockerfile
	mkdir -p $(@D)
	printf 'FROM scratch AS build\nCOPY . /image\n' >$@
	sed -n '/^FROM scratch/,$$p' $< >>$@

$(BUILD_DIR)/image-%.tar: $(BUILD_DIR)/image-%
	$(REPRODUCIBLE_TAR) --file $@ --directory $< bin usr

$(DIST_DIR)/container_exporter-$(VERSION).linux-%.tar.gz: $(BUILD_DIR)/linux-%/container_exporter
	mkdir -p $(@D)
	tar --create --gzip --file $@ --owner=0 --group=0 --transform 's|^|$(@F:.tar.gz=)/|' \
		$(MANUAL_FILES) --directory $(<D) $(<F)

$(BUILD_DIR)/share: FORCE
	rm -rf $@ && install -D -m 644 -t $@/data $(DATA_FILES)
	$(call install_manual,$@/manual)

packages-%: $(BUILD_DIR)/linux-%/container_exporter $(BUILD_DIR)/share
	mkdir -p $(DIST_DIR)
	for format in deb rpm; do \
		BINARY=$< SHARE=$(BUILD_DIR)/share ARCH=$(*:armv7=arm7) VERSION=$(VERSION) \
			$(NFPM) package --config deploy/packages/nfpm.yml --packager $$format --target $(DIST_DIR) || exit; \
	done
