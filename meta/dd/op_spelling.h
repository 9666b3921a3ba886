// How dd_meta spells our ops and number formats.
#pragma once

#include "meta/dd/dd_meta.h"
#include "ops/op_list.h"

namespace npuvae::meta {

std::string spellDType(const ops::TensorType &type);

/// Gives no shape, and Bfp16 for either BFP16 type; see blocksAreTransposed.
ops::TensorType parseDType(const std::string &spelling);

std::string spellType(const ops::OpList &list, const ops::Op &op);

/// Leaves out the attributes that are at their defaults.
Attributes spellAttributes(const ops::OpList &list, const ops::Op &op);

/// With those too, which a file may spell out.
Attributes spellAllAttributes(const ops::OpList &list, const ops::Op &op);

/// Throws on an unknown type, or on an attribute that is needed and missing or malformed.
ops::OpParams parseOp(const OpEntry &entry);

enum class Role : uint8_t { Constant, Output };

/// Whether the op's BFP16 tensors in that role are Bfp16Transposed.
bool blocksAreTransposed(const OpEntry &entry, Role role);

/// Compares numbers by value, so that "1e-06" equals "9.999999974752427e-07".
bool sameValue(const Attribute &left, const Attribute &right);

} // namespace npuvae::meta
