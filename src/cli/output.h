#pragma once

#include "format/output.h"
