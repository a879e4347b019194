# Written by fatcc. It puts fatcc in the place of ROCm's compilers in a Makefile's variables.
# toolchain.mk and env.sh have every make read it.

# A Makefile finds its own directory by this list.
_fatcc_self := {{dir}}/compilers.mk
MAKEFILE_LIST := $(subst $(_fatcc_self),,$(MAKEFILE_LIST))

_fatcc_bin := {{bin}}
_fatcc_hipcc := {{hipcc:word}}
_fatcc_c := {{fatcc:word}}
_fatcc_cxx := {{fatcc++:word}}
?sysroot _fatcc_hipcc += --sysroot={{sysroot:word}}
?sysroot _fatcc_c += --sysroot={{sysroot:word}}
?sysroot _fatcc_cxx += --sysroot={{sysroot:word}}

# The variables that may hold a compiler. The first few are expanded to find it, and it may follow a
# launcher. The others might run commands, so only their first word counts, as it is written.
_fatcc_expanded := CC CXX HIPCC HIPCXX
_fatcc_variables := %CC %CXX %CLANG %CLANGXX %COMPILER %LINKER COMPILE% LD LINK LINK.%

# Below, $1 is a variable's name and $2 a word of its value. For HIP, any clang counts.
_fatcc_paths = %/amd$2 %/llvm/bin/$2 $(if $(filter HIPCC HIPCXX,$1),$2 %/$2 $2-% /usr/bin/$2-%)
_fatcc_is_own = $(filter %/fatcc,$(realpath $2 $(_fatcc_bin)/$2))
_fatcc_instead = $(if $(_fatcc_is_own),,$(or \
  $(if $(filter %/bin/hipcc,$2),$(_fatcc_hipcc)), \
  $(if $(filter $(call _fatcc_paths,$1,clang),$2),$(_fatcc_c)), \
  $(if $(filter $(call _fatcc_paths,$1,clang++),$2),$(_fatcc_cxx))))

# Below, $2 is a whole value.
_fatcc_compiler = $(firstword $(foreach _fatcc_word,$(wordlist 1,2,$2), \
  $(if $(call _fatcc_instead,$1,$(_fatcc_word)),$(_fatcc_word))))
_fatcc_replace = $(if $3,$(subst $3,$(call _fatcc_instead,$1,$3),$2),$2)
_fatcc_switched = $(call _fatcc_replace,$1,$2,$(_fatcc_compiler))

_fatcc_switch_simple = override $1 := $$(call _fatcc_switched,$1,$$($1))
define _fatcc_switch_recursive
define _fatcc_was_$1
$(value $1)
endef
override $1 = $$(call _fatcc_switched,$1,$$(_fatcc_was_$1))
endef

_fatcc_value = $(if $(filter $(_fatcc_expanded),$1),$($1),$(firstword $(value $1)))
_fatcc_visit = $(if $(call _fatcc_compiler,$1,$(_fatcc_value)),$(if $(filter command,$(origin $1)), \
  $(warning $1=$($1) is on the command line, so it runs without fatcc), \
  $(eval $(_fatcc_switch_$(flavor $1)))))

# make expands GPATH once, when it has read all Makefiles. This adds no directory to it.
GPATH += $(if $(filter undefined,$(origin HIPCXX)),$(eval HIPCXX = $$(_fatcc_hipcc))) \
  $(foreach _fatcc_name,$(filter-out _fatcc_%,$(filter $(_fatcc_variables),$(.VARIABLES))), \
    $(call _fatcc_visit,$(_fatcc_name)))
